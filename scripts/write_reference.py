"""Writes what follows from the options' declarations: the config's JSON Schema, for editors, and
the tables of keys in docs/interface.md. Run `python -m scripts.write_reference` after changing an
option. A test fails until you do.
"""

import re
from pathlib import Path

import yaml

from bpestage.core import kinds
from bpestage.core.numerals import MULTIPLE, NUMBER, PERCENT
from bpestage.core.options import Keys, options_of
from bpestage.corpus.options import Sharding, SourceOptions
from bpestage.datasets.spec import BlendPart, PackSpec
from bpestage.evaluation.language_model.spec import LanguageModelSpec
from bpestage.exchange.reference import Reference
from bpestage.text.splits import PATTERNS, SplitStep
from bpestage.training.spec import PartSpec, PruneSpec
from bpestage.workflow.plan.config import ComparisonEntry, Config, DatasetEntry, TokenizerEntry
from bpestage.workflow.plan.sweeps import Sweep

ROOT = Path(__file__).parent.parent
SCHEMA, PAGE = ROOT / "workflow/schemas/config.schema.yaml", ROOT / "docs/interface.md"

_SOURCE_KEYS = {**options_of(SourceOptions), **options_of(Sharding)}
_TABLES = {
    "Section": Config,
    "Key of a tokenizer": TokenizerEntry,
    "Key of a part": PartSpec,
    "Key of `prune`": PruneSpec,
    "Key of a dataset": DatasetEntry,
    "Key of a blend's source": BlendPart,
    "Key of `pack`": PackSpec,
    "Key of a comparison": ComparisonEntry,
    "Key of `language_model`": LanguageModelSpec,
    "Key of a named tokenizer": Reference,
}


def numeral(json_type, suffix):
    """A number, or text that spells one. A schema can check the limits only of the former."""
    ending = f"(?:{suffix})?" if suffix else ""
    return {"type": [json_type, "string"], "pattern": f"^{NUMBER}{ending}$"}


def schema_of(kind):
    match kind:
        case kinds.Off():
            return {"const": False}
        case kinds.Switch():
            return {"type": "boolean"}
        case kinds.Seed():
            return {"anyOf": [schema_of(kinds.Whole()), {"type": "boolean"}]}
        case kinds.Whole(lowest, highest, has_multiples):
            limits = {"minimum": lowest} | ({"maximum": highest} if highest else {})
            return numeral("integer", MULTIPLE if has_multiples else "") | limits
        case kinds.Number(_, highest, True):
            return numeral("number", PERCENT) | {"minimum": 0, "exclusiveMaximum": highest}
        case kinds.Number(_, highest):
            return numeral("number", PERCENT) | {"exclusiveMinimum": 0, "maximum": highest}
        case kinds.Text() | kinds.FilePath() | kinds.Date():
            return {"type": "string", "minLength": 1}
        case kinds.Choice():
            return {"enum": list(kind.names)}
        case SplitStep():
            return {"anyOf": [{"enum": list(PATTERNS)}, {"type": "object", "required": ["regex"]}]}
        case kinds.ListOf(item):
            return {"anyOf": [schema_of(item), {"type": "array", "items": schema_of(item)}]}
        case kinds.Named(value):
            return {"type": "object", "additionalProperties": schema_of(value)}
        case kinds.Either():
            return {"anyOf": list(map(schema_of, kind.kinds))}
        case Sweep():
            lists = {key: {"type": "array", "minItems": 1} for key in kind.kinds}
            return {"type": "object", "additionalProperties": False, "properties": lists}
        case Keys(group):
            mapping = {"$ref": f"#/$defs/{group.__name__}"}
            return {"anyOf": [schema_of(kind.main_kind), mapping]} if kind.main else mapping
    raise TypeError(f"no schema for {kind}")


def group_schema(group):
    declared = options_of(group)
    return {
        "type": "object",
        "additionalProperties": False,
        "required": [name for name, each in declared.items() if each.required],
        "properties": {
            name: {"description": each.help, **schema_of(each.kind)}
            for name, each in declared.items()
        },
    }


def schema_text():
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$ref": "#/$defs/Config",
        "$defs": {group.__name__: group_schema(group) for group in _TABLES.values()},
    }
    heading = (
        "# For editors. scripts/write_reference.py writes it from the options' declarations.\n"
    )
    return heading + yaml.safe_dump(schema, sort_keys=False, default_flow_style=None, width=100)


def rows(declared):
    ordered = sorted(declared.items(), key=lambda item: not item[1].required)
    return "".join(f"| `{k}` | {v.default_in_words} | {v.help_with_values} |\n" for k, v in ordered)


def page_text():
    tables = {"Key of a source": _SOURCE_KEYS} | {
        heading: {k: v for k, v in options_of(group).items() if k not in _SOURCE_KEYS}
        for heading, group in _TABLES.items()
    }
    page = PAGE.read_text()
    for heading, declared in tables.items():
        top = f"| {heading} | Default | Meaning |\n|---|---|---|\n"
        (old,) = re.findall(re.escape(top) + r"(?:\|.*\n)*", page)
        page = page.replace(old, top + rows(declared))
    return page


if __name__ == "__main__":
    SCHEMA.write_text(schema_text())
    PAGE.write_text(page_text())
