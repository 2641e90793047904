"""Bytes as text that is safe to print."""

PREVIEW_BYTES = 32

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\"}


def printable(data: bytes) -> str:
    """UTF-8 stays text. Control characters and stray bytes become escapes such as \\n and \\xff."""
    text = data.decode(errors="surrogateescape")
    if text.isprintable() and "\\" not in text:
        return text
    return "".join([c if c.isprintable() and c != "\\" else _escape(c) for c in text])


def preview(start: bytes, length: int) -> str:
    """The start of something `length` bytes long."""
    return printable(start[:PREVIEW_BYTES]) + "…" * (length > PREVIEW_BYTES)


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))
