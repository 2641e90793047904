"""What a tokenizer.json's post_processor puts around one text."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

TEMPLATE_TYPES = ("ByteLevel", "RobertaProcessing", "BertProcessing", "TemplateProcessing")

Component = Mapping[str, Any] | None


def steps_of(part: Component, key: str) -> Iterator[Any]:
    """Yield the steps of a tokenizer.json component. A `Sequence` lists its steps under `key`."""
    if part and part["type"] == "Sequence":
        for step in part[key]:
            yield from steps_of(step, key)
    elif part:
        yield part


def frame_of(template: Component) -> tuple[list[str], list[str]]:
    """Return the tokens that the template puts before a text, and those that it puts after."""
    before: list[str] = []
    after: list[str] = []
    for step in steps_of(template, "processors"):
        if step["type"] == "TemplateProcessing":
            names = [item.get("SpecialToken", {}).get("id") for item in step["single"]]
            spelled: list[list[str]] = [
                step["special_tokens"][name]["tokens"] if name else [] for name in names
            ]
            at = names.index(None)
            before[:0] = [str(token) for each in spelled[:at] for token in each]
            after += [str(token) for each in spelled[at:] for token in each]
        elif step["type"] != "ByteLevel":
            before.insert(0, str(step["cls"][0]))
            after.append(str(step["sep"][0]))
    return before, after


def trimming_of(template: Component) -> Component:
    """The step that takes spaces out of offsets, if any."""
    return next((s for s in steps_of(template, "processors") if s.get("trim_offsets")), None)


def with_ids(template: Component, id_of: Callable[[str], int]) -> Component:
    """The template with each token's present ID, which pruning may have changed."""
    if not template:
        return template
    step = dict(template)
    if step["type"] == "Sequence":
        step["processors"] = [with_ids(each, id_of) for each in step["processors"]]
    elif step["type"] == "TemplateProcessing":
        step["special_tokens"] = {
            name: {**each, "ids": list(map(id_of, each["tokens"]))}
            for name, each in step["special_tokens"].items()
        }
    elif step["type"] != "ByteLevel":
        step |= {role: [step[role][0], id_of(step[role][0])] for role in ("sep", "cls")}
    return step


def starting_with(token: str) -> Component:
    def row(*texts: str) -> list[Any]:
        start = {"SpecialToken": {"id": token, "type_id": 0}}
        return [
            item for text in texts for item in (start, {"Sequence": {"id": text, "type_id": 0}})
        ]

    specials = {token: {"id": token, "ids": [], "tokens": [token]}}
    return {
        "type": "TemplateProcessing",
        "single": row("A"),
        "pair": row("A", "B"),
        "special_tokens": specials,
    }
