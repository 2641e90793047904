"""The folders that `save_to_disk` of Hugging Face's datasets writes."""

import json
import posixpath
from collections.abc import Callable, Sequence
from typing import Any

from bpestage.core.errors import InputError
from bpestage.corpus.held_back import mixed_splits

Exists = Callable[[str], bool]
Read = Callable[[str], bytes]

_STATE, _INFO, _SPLITS = "state.json", "dataset_info.json", "dataset_dict.json"


def data_among(paths: Sequence[str], exists: Exists, read: Read) -> list[str]:
    """Put each saved dataset's files in its own order, and drop its metadata and caches."""
    own = {path for path in paths if path.endswith((".arrow", _STATE, _INFO, _SPLITS))}
    if not own:
        return list(paths)
    listed: dict[str, list[str]] = {}  # By folder.
    dropped = set()
    for folder in sorted(set(map(posixpath.dirname, own))):
        if (files := _data_files(folder, exists, read)) is not None:
            listed[folder] = [path for path in files if path in own]
            dropped |= {posixpath.join(folder, name) for name in (_STATE, _INFO)}
    for top in sorted(set(map(posixpath.dirname, listed))):
        dropped.add(posixpath.join(top, _SPLITS))
    data = []
    for path in paths:
        if path in own and path.endswith(".arrow") and posixpath.dirname(path) in listed:
            data += listed[posixpath.dirname(path)]
            listed[posixpath.dirname(path)] = []
        elif path not in dropped:
            data.append(path)
    return data


def _data_files(folder: str, exists: Exists, read: Read) -> list[str] | None:
    """The data files that a saved dataset lists, or None if the folder is not a saved dataset."""
    if not exists(posixpath.join(folder, _INFO)):
        return None
    state = posixpath.join(folder, _STATE)
    if (entries := _entry(state, "_data_files", exists, read)) is None:
        return None
    try:
        paths = [posixpath.join(folder, entry["filename"]) for entry in entries]
    except (KeyError, TypeError):
        raise InputError(f"{state}: its list of data files is damaged") from None
    for path in paths:
        if not exists(path):
            raise InputError(f"{path}: it is missing, though {state} lists it")
    return paths


def _entry(path: str, key: str, exists: Exists, read: Read) -> list[Any] | None:
    content = read(path) if exists(path) else b"{}"
    try:
        found = json.loads(content)
    except ValueError as error:
        raise InputError(f"{path}: the saved dataset's file is not valid JSON: {error}") from None
    return found[key] if isinstance(found, dict) and isinstance(found.get(key), list) else None


def check_one_saved_split(paths: Sequence[str], exists: Exists, read: Read) -> None:
    """Refuse files from several sets of a `DatasetDict`, such as train and test, by any name."""
    folders = {posixpath.dirname(path) for path in paths if path.endswith(".arrow")}
    for top in sorted(set(map(posixpath.dirname, folders))):
        listed = map(str, _entry(posixpath.join(top, _SPLITS), "splits", exists, read) or [])
        splits = [split for split in listed if posixpath.join(top, split) in folders]
        if len(splits) > 1:
            wanted = "train" if "train" in splits else splits[0]
            raise mixed_splits(top or ".", splits, posixpath.join(top, wanted))
