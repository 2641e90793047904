"""Published rank files, known by SHA-256, with the split and special tokens that they omit."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from bpestage.core.strings import read_text, utf8
from bpestage.text.splits import Split


class Known(NamedTuple):
    split: Split
    specials: dict[str, int]
    normalize: str = ""


def recognize(path: Path) -> Known | None:
    text = read_text(path).replace("\r", "").strip() + "\n"
    return _KNOWN.get(sha256(utf8(text)).hexdigest())


def _from(first: int, *groups: str | Iterable[str]) -> dict[str, int]:
    names = [name for each in groups for name in (each.split() if isinstance(each, str) else each)]
    return {f"<|{name}|>": i for i, name in enumerate(names, first)}


def _spare(first: int, stop: int, prefix: str = "") -> list[str]:
    return [f"{prefix}reserved_special_token_{i}" for i in range(first, stop)]


_LLAMA_3 = _from(
    128_000,
    "begin_of_text end_of_text",
    _spare(0, 2),
    "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image",
    _spare(2, 246),
)
_LLAMA_4 = _from(
    200_000,
    "begin_of_text end_of_text fim_prefix fim_middle fim_suffix",
    "header_start header_end eom eot step",
    _spare(0, 6, "text_post_train_"),
    "python_start python_end finetune_right_pad",
    _spare(8, 69, "text_post_train_"),
    "image_start image_end",
    _spare(0, 2, "vision_"),
    "tile_x_separator tile_y_separator",
    _spare(2, 6, "vision_"),
    "image vision_reserved_special_token_6 patch",
    _spare(7, 1048, "vision_"),
    _spare(0, 8, "reasoning_"),
    "reasoning_thinking_start reasoning_thinking_end",
    _spare(0, 904),
)
_QWEN = _from(151_643, "endoftext im_start im_end", (f"extra_{i}" for i in range(205)))
_GPT_2 = Known(Split("gpt2"), _from(50_256, "endoftext"))
_CL100K = _from(100_257, "endoftext fim_prefix fim_middle fim_suffix") | _from(
    100_276, "endofprompt"
)
_O200K = _from(199_999, "endoftext") | _from(200_018, "endofprompt")

_KNOWN = {
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": Known(
        Split("cl100k"), _LLAMA_3
    ),
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": Known(
        Split("o200k"), _LLAMA_4
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": Known(
        Split("cl100k", digits=1), _QWEN, "nfc"
    ),
    # OpenAI's r50k_base, p50k_base, cl100k_base and o200k_base.
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": _GPT_2,
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": _GPT_2,
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": Known(
        Split("cl100k"), _CL100K
    ),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": Known(
        Split("o200k"), _O200K
    ),
}
