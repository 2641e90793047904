"""The data that defines the normal forms. Hangul follows a formula, and is not listed."""

from pathlib import Path
from typing import NamedTuple


class NormalForm(NamedTuple):
    orders: dict[int, int]  # The combining classes that are not 0.
    decompositions: dict[int, list[int]]  # Full decompositions: none decomposes further.
    compositions: dict[tuple[int, int], int]
    changing: set[int]  # The characters that normalizing changes even on their own.
    hangul: str = "composed"  # Or "decomposed", or "" to leave Hangul as it is.


def normal_form(name: str) -> NormalForm:
    form = NormalForm({}, {}, {}, set())
    compatible: set[int] = set()
    for line in Path(__file__).with_name("normal_forms.txt").read_text().splitlines():
        kind, *words = line.split()
        if kind != "nfkc" or name in ("nfkc", "nfkd"):
            code, *values = [int(word, 16) for word in words]
            if kind == "order":
                form.orders[code] = values[0]
            elif kind == "pair":
                form.compositions[values[0], values[1]] = code
            else:
                form.decompositions[code] = values
                form.changing.add(code)
                compatible |= {code} if kind == "nfkc" else set()
    if name in ("nfd", "nfkd"):
        return form._replace(compositions={}, hangul="decomposed")
    form.changing.difference_update(set(form.compositions.values()) - compatible)
    return form
