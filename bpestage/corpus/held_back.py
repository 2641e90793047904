"""Refuses a folder that holds a dataset's test or validation set beside its train set."""

import re
from collections.abc import Callable, Sequence

from bpestage.core.errors import InputError
from bpestage.corpus.strays import SOURCE_CODE

# A set's name is a whole word of a path: `test/`, `c4-test.0001.json`, `test_sft-00000.parquet`.
_SPLIT = re.compile(
    r"(?<![^/._-])(?:(?P<train>train(?:ing)?)|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval(?:uation)?)"
    r"(?=[/._\d-]|$)",
    re.IGNORECASE,
)


def check_no_test_set(
    paths: Sequence[str], top: str, is_data: Callable[[], bool], is_archive: bool = False
) -> None:
    """Refuse paths below `top` that mix a train set with a test or validation set.

    In a code repository, names like `train.py` and `test/` do not count.
    """
    # This is far quicker than the search of all paths below.
    suspects = (path for path in paths if "train" in path.lower())
    if not any(each["train"] for path in suspects for each in _SPLIT.finditer(path)):
        return
    below = top.rstrip("/") + "/"
    found = [m for path in paths if (m := _SPLIT.search(path, len(below) * path.startswith(below)))]
    if 2 * len(found) <= len(paths) and not is_data():
        return
    found = [each for each in found if not re.search(SOURCE_CODE, each.string)]
    training = {each.string[: each.start()]: each for each in found if each["train"]}
    for other in found:
        if not other["train"] and (train := training.get(other.string[: other.start()])):
            rest = train.string[train.end() :]
            wanted = train.string[: train.end()] + ("" if rest[:1] in "/" else f"{rest[0]}*")
            if is_archive:
                wanted = f'`include: "{wanted.removeprefix(below)}"`'
            raise mixed_splits(top, [train[0], other[0]], wanted)


def mixed_splits(top: str, splits: Sequence[str], wanted: str) -> InputError:
    return InputError(
        f"{top}: it holds the splits {' and '.join(splits)}, which would be read as one; name"
        f" each split that you want, such as {wanted}"
    )
