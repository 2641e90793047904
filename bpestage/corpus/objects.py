"""Sources in object storage, through fsspec. An object's version stands for its content."""

import glob
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.corpus.sources import Source

_PREFIXES = ("s3://", "hf://datasets/")
_PRIVATE = "; if the dataset is private or gated, set HF_TOKEN or run `hf auth login`"
_BLOCK_BYTES = 1 << 23
_LOGIN = re.compile(r"^s3://.*:.*@")
_SECRETS_IN_URLS = re.compile(r"(?<=://)[^/\s]*@|(?<=\S)\?\S+")

# The results of the latest listings, which save a request for each path's size and version.
_listed: dict[str, Source] = {}


def is_remote(path: str) -> bool:
    return path.startswith(_PREFIXES)


def list_objects(pattern: str) -> list[str]:
    """List the objects that a URL names: one object, all below a folder, or a glob's matches."""
    with _asking(pattern) as system:
        system.invalidate_cache()
        if glob.has_magic(pattern):
            matches = system.glob(pattern, detail=True)
        else:
            matches = {pattern: system.info(pattern)}
        found: dict[str, Any] = {}
        walked: tuple[str, ...] = ()
        for name, info in sorted(matches.items()):
            if info["type"] == "file":
                found[info["name"]] = info
            elif not name.startswith(walked):
                walked += (name.rstrip("/") + "/",)
                below = system.find(name, detail=True)
                found |= {each: below[each] for each in sorted(below, key=lambda n: n.split("/"))}
    if not matches:
        raise InputError(f"{pattern}: no object matches it")
    scheme = pattern.partition("://")[0]
    # A name that ends in a slash is what a console leaves to show an empty folder.
    infos = {f"{scheme}://{name}": info for name, info in found.items() if name[-1] != "/"}
    _listed.update({url: _source(url, info) for url, info in infos.items()})
    return list(infos)


def as_listed(url: str) -> Source:
    return _listed.get(url) or _as_it_is(url)


def exists(url: str) -> bool:
    with _asking(url) as system:
        return bool(system.exists(url))


def read(url: str, limit: int | None = None) -> bytes:
    """An object's content, or its first `limit` bytes."""
    size = None if limit is None else min(limit, as_listed(url).size)
    with _asking(url) as system:
        return b"" if size == 0 else bytes(system.cat_file(url, start=0, end=size))


def check_unchanged(sources: Sequence[Source]) -> None:
    """Ask the server whether any object has changed since it was read, and raise if so."""
    for url in {source.path.partition("://")[0]: source.path for source in sources}.values():
        with _asking(url) as system:
            system.invalidate_cache()
    for source in sources:
        _check_equal(source, _as_it_is(source.path))


class ObjectFile(io.RawIOBase):
    """One version of an object. It fetches ahead, unless it is to be read `in_ranges`."""

    def __init__(self, url: str, in_ranges: bool) -> None:
        self.url, self.in_ranges = url, in_ranges
        with _asking(url) as system:
            cache = "none" if in_ranges else "readahead"
            self._file = system.open(url, block_size=_BLOCK_BYTES, cache_type=cache)
            self.source = _source(url, self._file.details)
        _check_equal(self.source, _listed.get(url, self.source))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            with _asking(self.url):
                return self._file.readinto(buffer)
        except InputError:
            check_unchanged([self.source])  # S3 refuses a range if the version has changed.
            raise


def _check_equal(source: Source, other: Source) -> None:
    if source != other:
        raise InputError(f"{source.path}: it changed during the run; run again")


def _as_it_is(url: str) -> Source:
    with _asking(url) as system:
        return _source(url, system.info(url))


def _source(url: str, info: dict[str, Any]) -> Source:
    """Describe an object. Its digest covers the URL, as ETags are unique only per object."""
    version = info.get("ETag") or info.get("blob_id")
    if not version:
        raise InputError(f"{url}: the server gives it no ETag, so a change would go unnoticed")
    return Source(url, info["size"], digest_value([url, version.strip('"'), info["size"]]))


@contextmanager
def _asking(url: str) -> Iterator[Any]:
    """Yield the URL's file system, and turn the block's failures into one `InputError`.

    The file system does its own retries.
    """
    import fsspec

    if _LOGIN.match(url) and ":" in url.split("/")[2]:
        raise InputError(
            "an s3:// source must hold no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    try:
        yield fsspec.filesystem(url.partition("://")[0])
    except (InputError, MemoryError):
        raise
    except ImportError:
        raise InputError(f"{url}: reading it needs `pip install 'bpestage[s3]'`") from None
    except FileNotFoundError:
        cure = _PRIVATE if url.startswith("hf://") else ""
        raise InputError(f"{url}: no such object, folder, bucket or repository{cure}") from None
    except Exception as error:  # The HTTP clients' errors share no base class.
        cause = _SECRETS_IN_URLS.sub("", " ".join(str(error).split()))[:300] or type(error).__name__
        if isinstance(error, PermissionError):
            cause = f"access is denied ({cause}); check the keys, and what they may read"
        if url.startswith("hf://") and re.search(r"\b40[13]\b", cause):
            cause += _PRIVATE
        raise InputError(f"{url}: cannot be read: {cause}") from None
