"""The frame: the tokens that a dataset puts around each document, such as [CLS] and [SEP]."""

from collections.abc import Sequence
from typing import NamedTuple

from bpestage.datasets.spec import DatasetSpec
from bpestage.exchange.settings_files import roles_of
from bpestage.text.pipeline import Pipeline
from bpestage.text.templates import frame_of


class Frame(NamedTuple):
    """The tokenizer's own frame, on the sides that `begin_of_text` and `end_of_text` leave open."""

    before: Sequence[str] = ()
    after: Sequence[str] = ()
    # How many of a document's last tokens outlast `too_long: truncate`. The model expects its
    # template's closing tokens on every input. An end-of-text token says that the text has ended.
    n_closing: int = 0

    @classmethod
    def of(cls, spec: DatasetSpec, pipeline: Pipeline) -> "Frame":
        if spec.has_chats:  # The chat template writes their frame.
            return cls()
        opening, closing = frame_of(pipeline.template)
        eos = roles_of(pipeline).get("eos")
        after = closing or ([eos] if eos else [])
        is_closed = spec.end_of_text is None or [spec.end_of_text] == closing
        return cls(
            opening if spec.begin_of_text is None else [],
            after if spec.end_of_text is None else [],
            len(closing) if is_closed else 0,
        )
