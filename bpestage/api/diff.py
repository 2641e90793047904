"""`diff`: what changed from one tokenizer to another."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpestage.adapting.changes import changes, text_changes
from bpestage.adapting.id_map import IdMap
from bpestage.api.loading import Named, files_of, loaded, referenced
from bpestage.api.samples import list_texts, sample_of
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike
from bpestage.core.formats import parquet
from bpestage.core.kinds import path_argument
from bpestage.core.options import taking
from bpestage.core.outputs import check_single_file, write_single_file
from bpestage.corpus.paths import Paths, check_not_among
from bpestage.evaluation.report.spec import ComparisonSpec


@taking(ComparisonSpec)
def diff(
    old: Named,
    new: Named,
    *,
    on: Paths | Mapping[str, Paths] | None = None,
    output: PathLike | None = None,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Find what changed from one tokenizer to another, as `bpestage diff` does.

    Args:
        old: The earlier tokenizer: a `Model`, a name that `load` takes, or a dict with `path` and
            the options of `load`.
        new: The later tokenizer, given in the same way.
        on: Files, folders or globs, to measure how much of their text is now encoded differently.
            A dict gives them names.
        output: A .parquet file to write the map from new IDs to old IDs to.
        force: Whether to replace a file that `diff` did not write.
        {options}

    Returns:
        The `verdict`, which is "identical", "compatible" or "incompatible"; the tokens that were
        `added`, `removed` and `moved`; the changes of `vocab_size`, `merges` and `settings`; and
        figures for each of the `texts`.

    Examples:
        >>> import bpestage
        >>> later = bpestage.train(texts=["slow slow"], extend=model, add_tokens=1)
        >>> found = diff(model, later)
        >>> found["verdict"], found["added"]
        ('compatible', [{'id': 259, 'token': 'slow'}])
    """
    spec, tokenizers = ComparisonSpec.of(options), [referenced(old), referenced(new)]
    if on is None and spec != ComparisonSpec():
        raise InputError(f"{next(iter(options))}: it applies to a text, and `on` names none")
    outputs = [] if output is None else [path_argument("output", output)]
    if outputs and outputs[0].suffix != ".parquet":
        raise InputError(f"{outputs[0]}: the map of IDs is a table, so name a .parquet file")
    check_not_among(files_of(tokenizers), outputs, "the tokenizers' files")
    files = {} if on is None else list_texts(on, spec.reading, outputs)
    for path in outputs:
        check_single_file(path, _is_id_map, force)

    ids, texts = IdMap(*(loaded(each)._vocabulary for each in tokenizers)), {}
    for name, sources in files.items():
        sample = sample_of(name, sources, spec.reading, spec.bytes_of_each(len(files)))
        texts[name] = text_changes(ids, sample.documents)
    for path in outputs:
        write_single_file(path, ids.as_parquet())
    return {**changes(ids), "texts": texts}


def _is_id_map(path: Path) -> bool:
    with parquet.reading(path) as file:
        has_own_columns = file.schema_arrow.names == ["id", "base_id", "base_ids"]
        return has_own_columns and parquet.details_of(file, path).get("kind") == "id_map"
