"""Reads files that rank their tokens and list no merges: tiktoken's, and tekken.json."""

import binascii
import re
from pathlib import Path
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import read_text
from bpestage.exchange.definition import Definition, Rows, check_id
from bpestage.text.model_settings import ModelSettings
from bpestage.text.pipeline import Pipeline
from bpestage.text.splits import Split
from bpestage.tokenizer.token_kinds import BYTE, LEARNED, SPECIAL

FIRST_LINE = re.compile(r"\s*[A-Za-z0-9+/]+=*[ \t]+\d+\s")

# Older tekken.json files do not list their special tokens, so readers assume these.
_TEKKEN_SPECIALS = """<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS]
[TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE]
[SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"""


def read_ranks(path: Path) -> Definition:
    rows = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if words := line.split():
                encoded, rank = words
                token = binascii.a2b_base64(encoded, strict_mode=True)
                if (i := check_id(token, int(rank))) in rows:
                    raise InputError(f"the rank {i} is given twice")
                rows[i] = _row(token)
        except InputError as error:
            raise InputError.at(path, number, str(error)) from None
        except ValueError:
            cause = f"expected a token in base64 and its rank, found {excerpt(line)}"
            raise InputError.at(path, number, cause) from None
    return Definition(
        *Rows.of(rows).filled(),
        Pipeline(model=ModelSettings(whole_pieces=True)),
        ranking=sorted(rows),
    )


def read_tekken(content: dict[str, Any]) -> Definition:
    config = content["config"]
    size = check_id("default_vocab_size", config["default_vocab_size"])
    first = check_id("default_num_special_tokens", config["default_num_special_tokens"])
    listed = {row["rank"]: row["token_str"] for row in content.get("special_tokens") or []}
    named = listed or dict(enumerate(_TEKKEN_SPECIALS.split()))
    specials = [named.get(i, f"<SPECIAL_{i}>") for i in range(first)]
    rows = {i: (name.encode(), SPECIAL) for i, name in enumerate(specials)}
    for rank, row in enumerate(content["vocab"][: size - first]):
        if row["rank"] != rank:
            raise InputError(f"entry {rank} of the vocab has the rank {excerpt(row['rank'])}")
        rows[first + rank] = _row(binascii.a2b_base64(row["token_bytes"], strict_mode=True))
    roles = {
        f"{role}_token": name
        for role, name in [("unk", "<unk>"), ("bos", "<s>"), ("eos", "</s>"), ("pad", "<pad>")]
        if name in specials
    }
    pipeline = Pipeline(
        split=Split.of_pattern(config["pattern"]),
        model=ModelSettings(whole_pieces=True),
        kept={"config": roles},
    )
    return Definition(
        *Rows.of(rows).filled(), pipeline.with_specials(specials), ranking=range(first, len(rows))
    )


def _row(token: bytes) -> tuple[bytes, str]:
    return token, BYTE if len(token) == 1 else LEARNED
