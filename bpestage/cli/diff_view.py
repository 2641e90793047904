"""The figures of `diff` as one screen of text."""

import json
from collections.abc import Iterator
from typing import Any

from bpestage.core.display import aligned, counted
from bpestage.core.errors import escaped, shortened

_EXAMPLES, _TOKEN_WIDTH, _VALUE_WIDTH, _CONTEXT = 4, 16, 100, 12


def lines(found: dict[str, Any]) -> Iterator[str]:
    sizes = found["vocab_size"]
    rows = [["IDs", f"{sizes['old']:,} -> {sizes['new']:,}"]]
    rows += [[kind, _tokens(found[kind])] for kind in ("added", "removed", "moved")]
    merges = found["merges"]
    if any(merges.values()):
        order = ", and their order changed" if merges["reordered"] else ""
        rows.append(["merges", f"{merges['added']:,} added, {merges['removed']:,} removed{order}"])
    for name, values in found["settings"].items():
        old, new = _from_first_difference(values["old"], values["new"])
        rows += [[name.replace("_", " "), f"was {old}"], ["", f"now {new}"]]
    rows += [[f"on {name}", _text(figures)] for name, figures in found["texts"].items()]
    yield from aligned(rows)
    yield from ("", escaped(_verdict(found)))


def _tokens(tokens: list[dict[str, Any]]) -> str:
    shown = [
        f'"{shortened(each["token"], _TOKEN_WIDTH)}" {each["id"]}'
        + (f"->{each['new_id']}" if "new_id" in each else "")
        for each in tokens[:_EXAMPLES]
    ]
    more = ["…"] * (len(tokens) > _EXAMPLES)
    return f"{counted(len(tokens), 'token')}: {', '.join(shown + more)}" if tokens else "none"


def _from_first_difference(old: Any, new: Any) -> list[str]:
    """Show two values. Long ones, such as patterns and templates, start near where they differ."""
    if isinstance(old, dict) and isinstance(new, dict):  # Leave out the keys that agree.
        old, new = (
            {k: v for k, v in a.items() if v != b.get(k)} for a, b in [(old, new), (new, old)]
        )
    texts = [json.dumps(value, ensure_ascii=False) for value in (old, new)]
    is_long = max(map(len, texts)) > _VALUE_WIDTH
    first = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(first - _CONTEXT, 0) if is_long else 0
    return ["…" * bool(start) + shortened(text[start:], _VALUE_WIDTH) for text in texts]


def _text(figures: dict[str, Any]) -> str:
    share, tokens = figures["changed_share"], figures["tokens"]
    shown = "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
    return (
        f"{shown} of {counted(figures['bytes'], 'byte')} is encoded differently;"
        f" {tokens['old']:,} -> {tokens['new']:,} tokens"
    )


def _verdict(found: dict[str, Any]) -> str:
    n_broken = len(found["removed"]) + len(found["moved"])
    return {
        "identical": "identical: the tokens, their IDs and all the rules are the same.",
        "compatible": "compatible: every old ID that was not reserved keeps its bytes.",
        "incompatible": f"incompatible: the bytes of {counted(n_broken, 'old ID')} changed."
        " Encode datasets again, and run `bpestage transplant` on models.",
    }[found["verdict"]]
