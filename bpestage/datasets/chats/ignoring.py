"""The option `ignore`, which removes some kinds of text from a chat before it is rendered."""

from collections import Counter
from collections.abc import Collection

from bpestage.datasets.chats.chat import (
    ASSISTANT,
    END_THINK,
    REASONING,
    SYSTEM_ROLES,
    THINK,
    Message,
    text_of,
)
from bpestage.datasets.chats.records import Conversation


def without(kinds: Collection[str], whole: Conversation) -> tuple[Conversation, dict[str, int]]:
    """Return what is left of a conversation, and the number of texts that went, by kind."""
    if not kinds:
        return whole, {}
    chat, masked, removed = whole.chat, dict(whole.masked), Counter[str]()
    messages, former = [], []
    for i, message in enumerate(chat.messages):
        if "system" in kinds and message["role"] in SYSTEM_ROLES:
            removed["system"] += 1
            continue
        if "reasoning" in kinds and message["role"] == ASSISTANT:
            bare, n_cut = _without_reasoning(message)
            removed["reasoning"] += bool(n_cut or message.get(REASONING[0]))
            masked[i] = [(max(a - n_cut, 0), b - n_cut) for a, b in masked.get(i, ()) if b > n_cut]
            message = bare
        messages.append(message)
        former.append(i)
    if "tools" in kinds:
        removed["tools"], chat = len(chat.tools or ()), chat._replace(tools=None)
    if "documents" in kinds:
        removed["documents"], chat = len(chat.documents or ()), chat._replace(documents=None)
    present = {old: new for new, old in enumerate(former)}
    rest = Conversation(
        chat._replace(messages=messages),
        [present[i] for i in whole.answers],
        {present[i]: stretches for i, stretches in masked.items() if stretches},
        [whole.numbers[i] for i in former],
        whole.unused,
    )
    return rest, dict(+removed)


def _without_reasoning(message: Message) -> tuple[Message, int]:
    """Return the message without reasoning, and how many characters its text has lost."""
    bare = {key: value for key, value in message.items() if key not in REASONING}
    text = text_of(message)
    reasoning, tag, answer = text.partition(END_THINK)
    if not tag or reasoning.lstrip().find(THINK) > 0:  # A text may also just mention the tags.
        return bare, 0
    return {**bare, "content": answer.lstrip()}, len(text) - len(answer.lstrip())
