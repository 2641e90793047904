"""Write bpestage/split/unicode_classes.txt. Needs `pip install unicodedata2==16.0.0`.

The table is pinned, because a change to it changes how released tokenizers split text. Unicode 16
is what tokenizers and tiktoken use; Python's own version differs from release to release.
"""

from itertools import groupby
from pathlib import Path

import unicodedata2


def class_of(code: int) -> str:
    category = unicodedata2.category(chr(code))[0]
    if category == "Z" or chr(code) in "\t\n\v\f\r\x85":  # The White_Space property.
        return "S"
    return category if category in "LN" else ""


lines = [f"# Unicode {unicodedata2.unidata_version}: L is \\p{{L}}, N is \\p{{N}} and S is \\s."]
for name, run in groupby(range(0x110000), class_of):
    codes = list(run)
    if name:
        lines.append(f"{name} {codes[0]:x} {codes[-1]:x}")
table = Path(__file__).parent.parent / "bpestage/split/unicode_classes.txt"
table.write_text("\n".join(lines) + "\n")
