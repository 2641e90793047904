"""Finds the tokens that a chat template needs, which pruning must keep."""

from collections.abc import Iterator, Sequence

from bpestage.core.errors import InputError
from bpestage.tokenizer.vocabulary import Vocabulary

_SPEAKERS = ("system", "developer", "user", "assistant", "model", "tool", "ipython", "function")


def needed_by(templates: Sequence[str], vocabulary: Vocabulary) -> set[int]:
    """The IDs of the tokens that could spell part of what the templates write.

    A template writes its own fixed texts and the speakers' names, in an order that depends on the
    chat. So a token counts if it lies within one such text, or spans several in any order.
    """
    if not templates:
        return set()
    names = [form for name in _SPEAKERS for form in (name, name.title(), name.upper())]
    fixed = [text for template in templates for text in _fixed_texts(template)]
    texts = {text.encode(errors="replace") for text in [*fixed, *names, " "]}
    lengths = range(1, max(map(len, vocabulary.ids)))
    heads = {text[:n] for text in texts for n in lengths[: len(text)]}
    tails = {text[-n:] for text in texts for n in lengths[: len(text)]}
    joined = b"\xff".join(texts)  # No text has this byte.

    def spans_joints(token: bytes) -> bool:
        joints = [n for n in range(1, len(token)) if token[:n] in tails]
        for at in joints:  # The list grows by the ends of whole texts within the token.
            joints += {n for n in range(at + 1, len(token)) if token[at:n] in texts} - {*joints}
        return any(token[at:] in heads for at in joints)

    return {i for token, i in vocabulary.ids.items() if token in joined or spans_joints(token)}


def _fixed_texts(template: str) -> Iterator[str]:
    """The text between a template's tags, and its string literals. The template is not run."""
    import jinja2

    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)  # As in transformers.
    try:
        for _, kind, text in environment.lex(template):
            if kind == "data":
                yield text
            elif kind == "string":
                yield str(environment.compile_expression(text)())
    except jinja2.TemplateSyntaxError as error:
        raise InputError.at("the chat template", error.lineno, str(error.message)) from None
