"""What a newly trained tokenizer's folder records of its base."""

from typing import Any, NamedTuple

from bpestage.adapting.id_map import IdMap
from bpestage.exchange.ancestors import Lineage
from bpestage.exchange.model_folder import ID_MAP, LOCKED_LAYOUT, Origin
from bpestage.tokenizer.vocabulary import Vocabulary


class Base(NamedTuple):
    """The tokenizer that a training extends."""

    vocabulary: Vocabulary
    lineage: Lineage


def origin_after(
    fields: dict[str, Any], vocabulary: Vocabulary, base: Base | None, layout: str | None
) -> Origin:
    """Build the `Origin` of a tokenizer that was just trained."""

    files = {LOCKED_LAYOUT: layout.encode()} if layout else {}
    if not base:
        return Origin(fields, files)
    ids, digest = IdMap(base.vocabulary, vocabulary), base.vocabulary.digest
    descent = {"extends": digest, "ancestors": base.lineage.continued(digest, ids.is_compatible)}
    return Origin(fields | descent, files | {ID_MAP: ids.as_parquet()})
