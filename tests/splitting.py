"""Running a splitter on documents, whole and cut."""

from itertools import pairwise

from bpestage.core.arrays import Ragged


def pretokens(splitter, documents):
    found = splitter.pretokens(Ragged.of_bytes(documents))
    flat = found.rows().to_bytes()
    return [flat[start:stop] for start, stop in pairwise(found.firsts)]


def count_checked_cuts(splitter, documents):
    """Cut the documents wherever the splitter allows, and check that no pre-token changes."""
    n_cuts = 0
    for text in documents:
        cuts = [i for i in range(1, len(text)) if splitter.cuts[text[i - 1], text[i]]]
        parts = [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]
        (whole,) = pretokens(splitter, [text])
        cut = [pretoken for part in pretokens(splitter, parts) for pretoken in part]
        assert cut == whole, splitter.pipeline.split
        n_cuts += len(cuts)
    return n_cuts
