"""Running a splitter on documents, whole and cut."""

from itertools import pairwise

from bpestage.arrays import Ragged


def pieces(splitter, documents):
    found = splitter.pieces(Ragged.of_bytes(documents))
    flat = found.rows().to_bytes()
    return [flat[start:stop] for start, stop in pairwise(found.firsts)]


def count_checked_cuts(splitter, documents):
    """Cut the documents wherever the splitter allows, and check that no piece changes."""
    n_cuts = 0
    for text in documents:
        cuts = [i for i in range(1, len(text)) if splitter.cuts[text[i - 1], text[i]]]
        parts = [text[start:stop] for start, stop in pairwise([0, *cuts, len(text)])]
        (whole,) = pieces(splitter, [text])
        cut = [piece for part in pieces(splitter, parts) for piece in part]
        assert cut == whole, splitter.pipeline.split
        n_cuts += len(cuts)
    return n_cuts
