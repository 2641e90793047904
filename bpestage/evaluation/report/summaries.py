"""Metrics as tables and warnings, in plain text."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from bpestage.core.display import counted
from bpestage.evaluation.report.figures import change, decimal, percent, tone, whole

Metrics = dict[str, Any]
Form = Callable[[float | None], str]
Best = Callable[[list[float]], float] | None

FINDINGS = {
    "unreachable": "Unreachable",
    "rare": "Hardly occur",
    "inside_a_character": "End inside a character",
    "across_a_line_break": "Span a line break",
    "long": "Longer than 32 bytes",
    "numbers": "Numbers",
}
WITHIN_NOISE = "within the noise"
NO_MODEL = (
    "No figure here comes from a language model, and fewer tokens need not mean a better one."
)

_WIDTHS = (576, 2048, 4096, 8192)  # From the smallest published models to large ones.
_REGIONS = {"comments": "comments", "numbers": "numbers", "std": "lines with std::"}


class Cell(NamedTuple):
    text: str
    detail: str = ""
    tone: str = ""  # "best" among its neighbours, or a change that is "good" or "bad".


Row = tuple[str, list[Cell]]


class Table(NamedTuple):
    title: str
    columns: list[str]
    rows: list[Row]
    note: str = ""


def unranked(metrics: Metrics) -> set[str]:
    """The tokenizers that lose so much text that none of their figures may count as a win."""
    return {place["name"] for place in metrics["ranking"]["places"] if not place["rank"]}


def shortfalls(metrics: Metrics) -> list[str]:
    return [
        f"{each['name']} fell short: it has {each['vocab_size']:,} of the"
        f" {each['wanted_size']:,} IDs that were asked for."
        for each in metrics["tokenizers"]
        if each["vocab_size"] < (each["wanted_size"] or 0)
    ]


def seen_note(metrics: Metrics) -> str:
    n_seen = metrics["text"].get("seen_in_training")  # Older metrics lack the figure.
    return f"left out {counted(n_seen, 'document')} that a training read too" if n_seen else ""


def cautions(metrics: Metrics) -> Iterator[str]:
    text = metrics["text"]
    if note := seen_note(metrics):
        yield f"The holdout overlaps a corpus, so the sample has {note}."
    if text["held_out"] is False:
        yield (
            "The tokenizer has seen this text, so the figures flatter it."
            " Set `holdout` for fair ones, and to see samples: no other text is quoted."
        )
    for each in metrics["tokenizers"]:
        for name, part in (each["mixture"] or {"parts": {}})["parts"].items():
            if part["is_blown_up"]:
                yield (
                    f"In the corpus of {each['name']}, {name} is blown up: it has only"
                    f" {whole(part['bytes'])} bytes for its share, so its accidents become tokens."
                )
        if each["losses"]:
            yield (
                f"{each['name']} drops, rewrites or has no token for"
                f" {counted(each['losses'], 'byte')} of the text, which flatters its figures."
            )


def intervals_note(metrics: Metrics) -> str:
    text = metrics["text"]
    fewest = text["fewest_documents"]
    few = [
        f"{name} ({part['documents']})"
        for name, part in text["parts"].items()
        if part["documents"] < fewest
    ]
    ranges = "Ranges are 95% bootstrap intervals over documents."
    lacking = f"Too few documents for an interval, which needs {fewest}: {', '.join(few)}."
    return " ".join([ranges] * (len(few) < len(text["parts"])) + [lacking] * bool(few))


def parts_behind(metrics: Metrics, other: str) -> list[str]:
    """The parts on which the first tokenizer loses to `other`.

    One overall figure could hide them.
    """
    found = metrics["advantage"][other]
    behind = [name for name, each in found.items() if change(each["value"]).startswith("-")]
    return behind if len(found) > 1 else []


def by_part(metrics: Metrics) -> Iterator[Table]:
    tokenizers, names, parts = metrics["tokenizers"], _names(metrics), metrics["text"]["parts"]

    def rows(key: str, best: Best) -> Iterator[Row]:
        for part in parts:
            found = [each["parts"][part][key] for each in tokenizers]
            values = [each["value"] for each in found]
            yield part, _with_best(metrics, _estimates(found, decimal), values, best)

    def changes(found: list[dict[str, Any]], is_cost: bool) -> list[Cell]:
        cells, lossy = zip(names[1:], _changes(found, is_cost), strict=True), unranked(metrics)
        return [cell._replace(tone="") if lossy & {names[0], n} else cell for n, cell in cells]

    overall = [each["bytes_per_token"]["overall"] for each in tokenizers]
    together = [("All together", _with_best(metrics, _cells(overall, decimal), overall, max))]
    yield Table(
        "Bytes per token", names, [*rows("bytes_per_token", max), *together * (len(parts) > 1)]
    )
    if names[1:] and tokenizers[0]["role"] == "trained":
        others = metrics["advantage"].values()
        gains = [(part, changes([each[part] for each in others], is_cost=False)) for part in parts]
        yield Table(f"Text per token of {names[0]}, against", names[1:], gains, "More is better.")
    elif names[1:]:
        others = [place["tokens_over_leader"] for place in metrics["ranking"]["places"][1:]]
        costs = [(part, changes([each[part] for each in others], is_cost=True)) for part in parts]
        yield Table(f"Extra tokens over {names[0]}", names[1:], costs, "Fewer are better.")
    note = "A word is what lies between ASCII whitespace."
    yield Table("Tokens per word", names, list(rows("tokens_per_word", min)), note)


def summary(metrics: Metrics) -> Table:
    tokenizers = metrics["tokenizers"]

    def row(label: str, form: Form, best: Best, key: str, inner: str = "") -> Row:
        values = [each[key] and each[key][inner] if inner else each[key] for each in tokenizers]
        cells = _with_best(metrics, _cells(values, form), values, best)
        return label, cells if set(values) != {None} else []

    rows = [
        row("Vocabulary size", whole, None, "vocab_size"),
        row("IDs used", percent, None, "vocabulary_use"),
        row("Best part over worst", decimal, min, "inequality", "ratio"),
        row("Gini of the parts", decimal, min, "inequality", "gini"),
        *(
            row(f"Bytes per token in {label}", decimal, max, "bytes_per_token", region)
            for region, label in _REGIONS.items()
        ),
        *(
            row(f"Bytes that fit {int(size) >> 10}K tokens", whole, None, "context_bytes", size)
            for size in tokenizers[0]["context_bytes"]
        ),
        row("Bits per byte of a bigram", decimal, min, "bits_per_byte"),
    ]
    note = (
        "The bigram predicts each token from the one before. It is no language model: it favours"
        " large vocabularies, and may rank tokenizers the other way round."
    )
    return Table("On all the text", _names(metrics), [each for each in rows if each[1]], note)


def overlap(metrics: Metrics) -> Iterator[Table]:
    names = _names(metrics)
    if len(names) > 1:
        rows = []
        for i, (shared, moved) in enumerate(zip(metrics["overlap"], metrics["moved"], strict=True)):
            shares = [percent(n / max(shared[i], 1)) for n in shared]
            others = [f"; {n:,} at other IDs" if n else "" for n in moved]
            details = map(str.__add__, shares, others)
            rows.append((names[i], list(map(Cell, map(whole, shared), details))))
        yield Table("Shared tokens", names, rows, "Shares are of the row's vocabulary.")


def embedding_costs(metrics: Metrics) -> Table:
    """What an extension's change of size costs in models of several widths."""
    ours, base = (each["vocab_size"] for each in metrics["tokenizers"][:2])

    def cell(n_parameters: int) -> Cell:
        return Cell(f"{n_parameters / 1e6:+z,.1f} M", f"{2 * n_parameters / 2**20:+z,.0f} MiB")

    rows = [
        (label, [cell((ours - base) * width * n_layers) for width in _WIDTHS])
        for label, n_layers in [("Tied", 1), ("Untied", 2)]
    ]
    note = (
        f"The vocabulary goes from {base:,} to {ours:,} IDs, which changes the embeddings and the"
        f" output layer's work by {change(ours / base)}. Memory is for bfloat16."
    )
    return Table(
        "What the embeddings cost in parameters, by the model's width",
        list(map(whole, _WIDTHS)),
        rows,
        note,
    )


def gains(metrics: Metrics) -> Table:
    curves = metrics["extension"]["gain_by_added_tokens"]
    rows = [
        (part, [Cell(change(gain), tone=tone(gain)) for _, gain in curve])
        for part, curve in curves.items()
    ]
    columns = [whole(n) for n, _ in next(iter(curves.values()))]
    return Table("Text per token against the base, by the tokens learned", columns, rows)


def health(metrics: Metrics) -> Table:
    found = [each["health"] for each in metrics["tokenizers"]]

    def cell(finding: dict[str, Any]) -> Cell:
        share = finding["share_of_text"]
        return Cell(whole(finding["count"]), percent(share) if share else "")

    rows = [(label, [cell(each[key]) for each in found]) for key, label in FINDINGS.items()]
    digits = [each["numbers"]["most_digits"] for each in found]
    longest = [max((e["bytes"] for e in each["long"]["examples"]), default=0) for each in found]
    rows += [
        ("Most digits in a number", _cells(digits, whole)),
        ("Bytes of the longest", _cells(longest, whole)),
    ]
    note = (
        "Counts of tokens, with their share of the text's tokens. One hardly occurs if it is less"
        " than a millionth of those, so a short or narrow text makes many."
    )
    return Table("Health", _names(metrics), rows, note)


def mixtures(metrics: Metrics) -> Iterator[Table]:
    forms: dict[str, Form] = {
        "bytes": whole,
        "natural_share": percent,
        "share": percent,
        "weight": lambda weight: "n/a" if weight is None else f"{weight:,.6g}",
    }
    for each in metrics["tokenizers"]:
        if mixture := each["mixture"]:
            rows = [
                (name, [Cell(form(part[key])) for key, form in forms.items()])
                for name, part in mixture["parts"].items()
            ]
            is_parity = mixture["balance"] == "parity"
            note = "Under parity, each merge served the part that was compressed worst." * is_parity
            columns = ["Bytes", "Natural share", "Share", "Weight"]
            yield Table(f"The corpus of {each['name']}", columns, rows, note)


def _names(metrics: Metrics) -> list[str]:
    return [each["name"] for each in metrics["tokenizers"]]


def _cells(values: Sequence[float | None], form: Form) -> list[Cell]:
    return [Cell(form(value)) for value in values]


def _with_best(metrics: Metrics, cells: list[Cell], values: list[Any], best: Best) -> list[Cell]:
    """Mark the best of a row that has a cell for each tokenizer, unless all that compete tie."""
    names, lossy = _names(metrics), unranked(metrics)
    rivals = [i for i, value in enumerate(values) if value is not None and names[i] not in lossy]
    if not best or len({cells[i].text for i in rivals}) < 2:
        return cells
    winner = cells[values.index(best([values[i] for i in rivals]))].text
    return [
        cell._replace(tone="best") if i in rivals and cell.text == winner else cell
        for i, cell in enumerate(cells)
    ]


def _changes(found: list[dict[str, Any]], is_cost: bool) -> list[Cell]:
    """Cells for ratios. One whose interval includes no change is neither good nor bad."""
    cells = []
    for cell, each in zip(_estimates(found, change), found, strict=True):
        low, high = each["interval"] or (0, 0)
        if low <= 1 <= high:
            cells.append(cell._replace(detail=f"{cell.detail}, {WITHIN_NOISE}"))
        else:
            value = each["value"]
            cells.append(cell._replace(tone=tone(1 / value if is_cost and value else value)))
    return cells


def _estimates(found: list[dict[str, Any]], form: Form) -> list[Cell]:
    cells = _cells([each["value"] for each in found], form)
    return [
        cell._replace(detail=" to ".join(map(form, each["interval"] or ())))
        for cell, each in zip(cells, found, strict=True)
    ]
