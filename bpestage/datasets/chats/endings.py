"""Finds the token that ends one of the assistant's turns.

What a template writes after an answer, within a chat and at its end, shows how it ends a turn:

| Template  | Before a question           | At the end of a chat         | The turn ends with |
| ChatML    | <|im_end|>\\n<|im_start|>user | <|im_end|>\\n                 | <|im_end|>         |
| gpt-oss   | <|end|><|start|>user        | <|return|>                   | Either token       |
| Command A | <|END|><|START|><|USER|>    | <|END|><|START|><|CHATBOT|>  | <|END|>            |
| Apriel    | \\n<|end|>\\n<|begin_user|>    | Nothing                      | <|end|>            |
| GLM       | <|user|>                    | Nothing                      | The next turn      |
"""

from collections.abc import Sequence
from typing import NamedTuple

from bpestage.core.errors import InputError, excerpt
from bpestage.datasets.chats.faults import unlocated
from bpestage.datasets.chats.probing import Probe, Words, shared, stripped
from bpestage.datasets.chats.skeletons import ANSWER, QUESTION, MessageShape, Shape, result_for


class Closing(NamedTuple):
    """The words from a turn's last text up to a tag that marks its end."""

    words: Words
    includes_tag: bool = True


class Endings:
    """How one template ends turns. `setting` gives the tools, documents and variables."""

    def __init__(self, probe: Probe, setting: Shape) -> None:
        self._probe, self._setting, asked = probe, setting, setting.with_messages([QUESTION])
        at_end = probe.tail(setting.with_messages([QUESTION, ANSWER]))
        within = probe.before_last(setting.with_messages([QUESTION, ANSWER, QUESTION]))
        last, inner, common = map(probe.tags, (at_end, within, shared(at_end, within)))
        self.closes_last_turn = bool(last)
        self.ends: Sequence[str]  # The tokens that end a plain answer.
        if not last:
            is_own = len(inner) > 1 and inner[0] not in probe.tail(asked, prompts=True)
            self.ends = inner[:1] if is_own else []
        elif not common:
            self.ends = [*inner[:1], last[-1]]
        elif len(shared(at_end, within)) >= len(stripped(at_end)):
            self.ends = last[-1:]
        else:  # More follows a chat, so the end is the tag that also ends a question.
            likely = [probe.template.eos, *probe.tail(asked), common[-1]]
            self.ends = [next(tag for tag in likely if tag is not None and tag in common)]
        # The tag that starts the next turn.
        following = inner[inner.index(self.ends[0]) + 1 :] if {*self.ends} & {*inner} else []
        self._next_start = following[0] if following else None
        # Whether a generation prompt follows the last turn even if none was asked for.
        self.always_prompts = self._next_start in last

    def next_starts(self, words: Words) -> list[int]:
        return [n for n, word in enumerate(words) if word == self._next_start]

    def closing(self, tail: Words, tail_if_last: Words | None) -> Closing:
        """Find a turn's end in `tail`, which reaches from its last text to the next message's.

        `tail_if_last` is the tail that the turn would have at the end of a chat, or None if it is.
        """
        probe = self._probe
        own = tail[: tail.index(self._next_start)] if self._next_start in tail else tail
        if n_words := next((n for n, word in enumerate(own, 1) if word in self.ends), 0):
            # Phi-3 writes its end-of-text token too, after the last turn.
            has_eos = tail_if_last is None and probe.tags(own[n_words:]) == [probe.template.eos]
            words = probe.through_last_tag(own) if has_eos else own[:n_words]
        elif tail_if_last is None:  # A call may end with a token of its own.
            words = probe.through_last_tag(own)
        elif self.closes_last_turn:
            words = probe.through_last_tag(shared(own, tail_if_last))
        else:
            n_words = len(shared(own, tail_if_last))
            rest = probe.through_first_tag(own[n_words:])
            words = rest and own[: n_words + len(rest)]
        if words:
            self._check_is_token(words[-1])
            return Closing(words)
        if len(own) < len(tail):  # Command R writes no token after a call.
            return Closing(tail[: len(own) + 1], includes_tag=False)
        raise unlocated("it writes no token that ends the assistant's turn")

    def lacking(self, answer: MessageShape, has_end_token: bool) -> str:
        """What a last turn that is left open lacks: the end that it would have within a chat.

        A plain answer lacks nothing if the user has named a token to end it.
        """
        if not answer.has_calls and (has_end_token or not self.ends):
            return ""
        follower = result_for(answer) if answer.has_calls else QUESTION
        if_last = self._probe.tail(self._setting.with_messages([QUESTION, answer]))
        within = self._probe.before_last(self._setting.with_messages([QUESTION, answer, follower]))
        words = self.closing(within, if_last).words
        n_written = len(shared(words, if_last))
        if n_written < len(stripped(if_last)):  # Apriel writes a call's ID only within a chat.
            n_written = len(stripped(words[:-1]))
        return "".join(words[n_written:])

    def _check_is_token(self, tag: str) -> None:
        if tag not in self._probe.tokens:
            raise InputError(
                f"the chat template ends a turn with {excerpt(tag)}, which is no token of the"
                " tokenizer; name the model's own `chat_template`, or add that special token"
            )
