"""The ranking in a comparison's metrics, as rows, as a table to show, and as a verdict."""

from collections.abc import Iterator
from typing import Any

from bpestage.evaluation.language_model.spec import SHAPES, TYPICAL, Shape
from bpestage.evaluation.report.figures import change, decimal, percent, tone, whole
from bpestage.evaluation.report.summaries import WITHIN_NOISE, Cell, Metrics, Table

Row = dict[str, Any]

_UNITS = {"tokens": "tokens", "language_model": "bits"}
_MOST_PASSES = 1.1  # The lanes end unevenly, so slightly more than one pass repeats very little.


def rows(metrics: Metrics) -> list[Row]:
    """The rows of leaderboard.parquet, with the leader first."""
    by_name, shape = {each["name"]: each for each in metrics["tokenizers"]}, shape_of(metrics)
    found = []
    for place in metrics["ranking"]["places"]:
        figures, cost = by_name[place["name"]], place["cost_over_leader"]
        embeddings, (low, high) = (
            figures["vocab_size"] * shape.width,
            cost["interval"] or [None] * 2,
        )
        row = {
            "rank": place["rank"],
            "name": place["name"],
            "vocab_size": figures["vocab_size"],
            "split": figures["split"],
            "cost_over_leader": cost["value"],
            "cost_over_leader_low": low,
            "cost_over_leader_high": high,
            "within_noise": place["within_noise"],
            "bytes_per_token": figures["bytes_per_token"]["overall"],
            "bigram_bits_per_byte": figures["bits_per_byte"],
            "embedding_parameters": embeddings,
            "embedding_share": embeddings / (embeddings + shape.block_parameters),
        }
        for name, part in figures["parts"].items():
            row[f"bytes_per_token:{name}"] = part["bytes_per_token"]["value"]
        if model := metrics["language_model"]:
            trained = model["tokenizers"][place["name"]]
            for key in ("bits_per_byte", "spread", "floor_bits_per_byte", "tokens"):
                row[f"lm_{key}"] = trained[key]
            row |= {f"lm_bits_per_byte:{name}": rate for name, rate in trained["parts"].items()}
        found.append(row)
    return found


def in_order_of_rank(metrics: Metrics) -> Metrics:
    """The metrics with the leader as the first tokenizer, and the others in their order of rank."""
    numbers = {each["name"]: i for i, each in enumerate(metrics["tokenizers"])}
    order = [numbers[place["name"]] for place in metrics["ranking"]["places"]]
    squares = {
        key: [[metrics[key][i][j] for j in order] for i in order] for key in ("overlap", "moved")
    }
    return {**metrics, **squares, "tokenizers": [metrics["tokenizers"][i] for i in order]}


def shape_of(metrics: Metrics) -> Shape:
    """The transformer for which the cost of embeddings is given."""
    return SHAPES[model["size"]] if (model := metrics["language_model"]) else TYPICAL


def quality(metrics: Metrics) -> tuple[str, str]:
    """The column that the ranking follows, and its title."""
    if metrics["ranking"]["measure"] == "language_model":
        return "lm_bits_per_byte", "Bits per byte"
    return "bytes_per_token", "Bytes per token"


def table(metrics: Metrics) -> Table:
    """The leaderboard as people read it. The most important columns come first."""
    key, title = quality(metrics)
    columns = {
        "IDs": ("vocab_size", whole),
        title: (key, decimal),
        f"Extra {_UNITS[metrics['ranking']['measure']]}": ("cost_over_leader", change),
    }
    parts = metrics["text"]["parts"]
    by_part = {f"on {name}": (f"{key}:{name}", decimal) for name in parts if len(parts) > 1}
    trained = {
        "Bits per byte": ("lm_bits_per_byte", decimal),
        "Spread": ("lm_spread", percent),
        "4-gram": ("lm_floor_bits_per_byte", decimal),
    }
    # The parts' figures stand with the other columns of their measure.
    if metrics["ranking"]["measure"] == "language_model":
        columns |= trained | by_part | {"Bytes per token": ("bytes_per_token", decimal)}
    else:
        columns |= {**by_part, **(trained if metrics["language_model"] else {})}

    def cell(row: Row, key: str, text: str) -> Cell:
        if key != "cost_over_leader":
            return Cell(text)
        ends = [row["cost_over_leader_low"], row["cost_over_leader_high"]]
        interval = " to ".join(map(change, ends)) if None not in ends else ""
        if row["within_noise"]:
            return Cell(text, f"{interval}, {WITHIN_NOISE}")
        return Cell(text, interval, tone(row[key] and 1 / row[key]) if row["rank"] else "")

    shown = [
        (row["name"], [cell(row, key, form(row[key])) for key, form in columns.values()])
        for row in rows(metrics)
    ]
    return Table("Tokenizer", list(columns), shown)


def trainings(metrics: Metrics) -> Table:
    """What each tokenizer's language models read, and how each seed and the floor scored."""
    rows = [
        (
            name,
            [
                Cell(whole(each["tokens"])),
                Cell(whole(each["text_bytes"])),
                Cell(decimal(each["bits_per_byte"]), ", ".join(map(decimal, each["by_seed"]))),
                Cell(decimal(each["floor_bits_per_byte"])),
                Cell(change(each["bits_per_byte"] / each["floor_bits_per_byte"])),
            ],
        )
        for name, each in _trained(metrics).items()
    ]
    columns = ["Tokens read", "Bytes read", "Bits per byte", "4-gram", "Against the 4-gram"]
    note = "The small figures are the seeds'. The 4-gram model is counted on the same tokens."
    note += " Where a lower order does better, its figure is shown."
    return Table("Trainings", columns, rows, note)


def by_context(metrics: Metrics) -> Table:
    views = {
        name: {
            start: Cell(decimal(rate), percent(share))
            for start, rate, share in each["by_bytes_in_view"]
        }
        for name, each in _trained(metrics).items()
    }
    starts = sorted({start for each in views.values() for start in each})
    rows = [(name, [each.get(n, Cell("")) for n in starts]) for name, each in views.items()]
    note = (
        "The small figures are shares of the text. Longer tokens put more bytes into view, and the"
        " same column compares tokenizers without that help."
    )
    title = "Bits per byte, by the bytes of context that the model sees"
    return Table(title, [f"From {start:,}" for start in starts], rows, note)


def learning_curves(metrics: Metrics) -> dict[str, list[Any]]:
    """Each tokenizer's curves, one for each seed."""
    return {name: each["curves"] for name, each in _trained(metrics).items()}


def _trained(metrics: Metrics) -> dict[str, Any]:
    """The figures of each tokenizer's language models, with the leader first."""
    figures = metrics["language_model"]["tokenizers"]
    return {place["name"]: figures[place["name"]] for place in metrics["ranking"]["places"]}


def intervals_note(metrics: Metrics) -> str:
    if not any(place["cost_over_leader"]["interval"] for place in metrics["ranking"]["places"]):
        return ""
    seeds = " and the seeds" * (metrics["ranking"]["measure"] == "language_model")
    return f"Ranges are 95% intervals over the documents{seeds}."


def verdict(metrics: Metrics) -> str:
    """One sentence that says which tokenizer leads, and whether its lead is only noise."""
    measure = metrics["ranking"]["measure"]
    ranked = [place for place in metrics["ranking"]["places"] if place["rank"]]
    if len(ranked) < 2:
        return f"{ranked[0]['name']} has no rival." if ranked else "No tokenizer can be ranked."
    leader, second, *others = ranked
    if second["rank"] == 1:
        tied = sum(place["rank"] == 1 for place in others)
        rest = f", with {tied} more" if tied else ""
        return f"{leader['name']} and {second['name']} share the lead{rest}."
    extra = change(second["cost_over_leader"]["value"]).lstrip("+")  # As in the table.
    extra = "under 0.1%" if extra == "0.0%" else extra
    lead = f"{leader['name']} leads: {second['name']} needs {extra} more {_UNITS[measure]}"
    if second["within_noise"] is None:
        has_one_seed = measure == "language_model" and metrics["language_model"]["seeds"] < 2
        lack = "one seed" if has_one_seed else "so few documents"
        return f"{lead}, but {lack} cannot show whether that is noise."
    close = [place["name"] for place in (second, *others) if place["within_noise"]]
    if not close:
        return f"{lead}, and that difference is beyond the noise."
    which = "that difference" if second["within_noise"] else f"the lead over {close[0]}"
    more = f", as is the lead over {len(close) - 1} more" if close[1:] else ""
    return f"{lead}, but {which} is within the noise{more}."


def basis(metrics: Metrics) -> Iterator[str]:
    """Sentences that say what the ranking rests on, and what weakens it."""
    model = metrics["language_model"]
    if not model:
        yield "The ranking counts tokens, and fewer tokens need not mean a better language model."
    elif model["beats_floor"]:
        yield (
            f"The ranking is by a {model['size']} transformer, trained with equal compute for each"
            " tokenizer."
        )
    else:
        weak = sum(not each["beats_floor"] for each in model["tokenizers"].values())
        yield (
            f"The transformer is too small to judge: with {weak} of {len(model['tokenizers'])}"
            " tokenizers it has not clearly beaten a 4-gram model. So the ranking counts tokens;"
            " train on more tokens, or a larger size."
        )
    passes = max(each["passes"] for each in model["tokenizers"].values()) if model else 0
    if passes > _MOST_PASSES:
        yield f"The models read their corpus up to {passes:,.1f} times; a larger corpus is fairer."
