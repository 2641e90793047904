"""Makes the rows of one chat, in which each answer is trained exactly once and in full.

Most chats take one row. But Qwen3's template drops the reasoning of turns that a later question
follows, so a chat of two such exchanges takes two rows. The turns in brackets are trained on:

    Q1 [R1 A1]
    Q1 A1 Q2 [R2 A2]
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from bpestage.core.errors import excerpt
from bpestage.core.strings import utf8
from bpestage.datasets.chats.chat import REASONING, Chat, Message, text_of
from bpestage.datasets.chats.coverage import Text, refusal
from bpestage.datasets.chats.faults import UNFIT, BadChat
from bpestage.datasets.chats.records import Conversation
from bpestage.datasets.chats.turns import Spans

MAX_ROWS = 100  # Each further row of a chat repeats its start, so their size grows quadratically.


class Draft(NamedTuple):
    """The rendering of a chat, or of its first messages. Positions count characters."""

    text: str
    spans: Spans
    look_alikes: Sequence[int]
    open_turn: int | None  # The last message's index, if no token ends that turn.
    lost: list[Text]


class Row(NamedTuple):
    """One row as text. Positions count bytes."""

    text: bytes
    edges: Sequence[int]  # The start and the stop of each stretch to train on.
    look_alikes: Sequence[int]
    learns_end: bool  # Whether the `end_of_text` token after the text is trained on.


def whole_row(conversation: Conversation, draft: Draft) -> Row:
    """The row for `train_on: all`. Further rows would train their common start twice."""
    if draft.lost:
        raise refusal(draft.lost, conversation)
    return _row(draft, [0, len(draft.text)], learns_end=True)


def rows_of(
    conversation: Conversation, render: Callable[[Chat, list[int]], Draft]
) -> tuple[list[Row], int]:
    """Return the rows, and the number of messages that follow the last row's end.

    The first draft is the whole chat. If it cuts some answers short, the next draft ends with the
    last of those, and so on.
    """
    chat, waiting = conversation.chat, conversation.answers
    stop, n_unanswered, rows = len(chat.messages), 0, list[Row]()
    in_no_row: list[Text] = []
    while waiting:
        if len(rows) == MAX_ROWS:
            raise BadChat(
                UNFIT,
                "the chat template drops text of the earlier turns, and training each turn in full"
                f" would take more than the limit of {MAX_ROWS} rows; divide the chat",
            )
        draft = render(Chat(chat.messages[:stop], *chat[1:]), waiting)
        cut_short = {text.message for text in draft.lost}.intersection(waiting)
        if stop - 1 in cut_short:  # No later message is to blame.
            earlier = cut_short - {stop - 1}
            raise refusal([t for t in draft.lost if t.message not in earlier], conversation)
        if complete := [i for i in waiting if i not in cut_short]:
            if rows:
                in_no_row = [t for t in in_no_row if t.message >= stop or t in draft.lost]
            else:
                in_no_row = [t for t in draft.lost if t.message not in cut_short]
                n_unanswered = len(chat.messages) - stop
            edges = list(_edges(draft, complete, conversation))
            rows.append(_row(draft, edges, draft.open_turn in complete))
        waiting, stop = sorted(cut_short), max(cut_short, default=0) + 1
    if in_no_row:
        raise refusal(in_no_row, conversation)
    return rows[::-1], n_unanswered


def _row(draft: Draft, edges: Sequence[int], learns_end: bool) -> Row:
    text = draft.text
    return Row(utf8(text), _in_bytes(edges, text), _in_bytes(draft.look_alikes, text), learns_end)


def _edges(draft: Draft, answers: list[int], conversation: Conversation) -> Iterator[int]:
    for (start, stop), i in sorted((draft.spans[i], i) for i in answers if i in draft.spans):
        yield start
        if i in conversation.masked:
            message = conversation.chat.messages[i]
            origin = start + _end_of_reasoning(draft.text[start:stop], message)
            edges = _masked_edges(draft.text[origin:stop], text_of(message), conversation.masked[i])
            yield from (origin + at for at in edges)
        yield stop


def _end_of_reasoning(turn: str, message: Message) -> int:
    """Where to start looking for a turn's content, which its reasoning may well quote."""
    reasoning = message.get(REASONING[0], "").strip()
    return turn.find(reasoning) + len(reasoning) if reasoning in turn else 0


def _masked_edges(turn: str, content: str, masked: Sequence[tuple[int, int]]) -> Iterator[int]:
    """Yield the start and the stop, within a turn, of each masked stretch of its content."""
    written = content if content in turn else content.strip()
    origin, n_trimmed = turn.find(written), content.find(written)
    if written and origin != turn.rfind(written):
        raise BadChat(UNFIT, f"its turn has the partly masked text {excerpt(written)} twice")
    for start, stop in masked:
        part = content[start:stop].strip()
        if origin >= 0:
            yield from (origin + min(max(at - n_trimmed, 0), len(written)) for at in (start, stop))
        elif turn.count(part) == 1:  # The template has put something between the parts.
            yield from (turn.find(part), turn.find(part) + len(part))
        elif part:
            raise BadChat(UNFIT, f"the chat template rewrites the masked part {excerpt(part)}")


def _in_bytes(positions: Sequence[int], text: str) -> Sequence[int]:
    """Convert ascending positions in a string to those in its UTF-8."""
    if text.isascii():
        return positions
    return list(accumulate(len(utf8(text[a:b])) for a, b in pairwise([0, *positions])))
