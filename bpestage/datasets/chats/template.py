"""A tokenizer's chat templates, which render a `Chat` as transformers does."""

import re

from bpestage.core.errors import shortened
from bpestage.datasets.chats.chat import Chat
from bpestage.datasets.chats.faults import UNFIT, BadChat
from bpestage.datasets.chats.forms import Forms
from bpestage.datasets.chats.limits import BeyondLimit
from bpestage.datasets.chats.sandbox import Program, Sandbox
from bpestage.datasets.chats.settings import ChatSettings


class Template:
    """A chat with tools takes the template named `tool_use`, and one with documents `rag`."""

    def __init__(self, settings: ChatSettings) -> None:
        sandbox = Sandbox(settings.date)
        used = {k: v for k, v in settings.templates.items() if k in ("default", "tool_use", "rag")}
        self._programs = {name: sandbox.program(source) for name, source in used.items()}
        self._named_tokens, self._forms = settings.named_tokens, Forms(self._run)
        self.source = "".join(used.values())
        self.words = frozenset(re.findall(r"\w+", self.source))
        self.roles = frozenset(re.findall(r"""role\W+(?:in\W+)?["'](\w+)["']""", self.source))
        self.eos = settings.named_tokens.get("eos_token")

    def render(self, chat: Chat, prompts: bool = False) -> str:
        """Render a chat. With `prompts`, the text ends in the prompt for the assistant's turn."""
        return self._run(self._forms.adapted(chat), prompts)

    def trailing_space(self, chat: Chat) -> str:
        """The blank lines and spaces at the end of the template's file, which `render` leaves out.

        transformers writes them after every chat, but they belong to no prompt and to no turn.
        """
        return self._program(chat).trailing_space

    def _program(self, chat: Chat) -> Program:
        name = "tool_use" if chat.tools else "rag" if chat.documents else "default"
        return self._programs.get(name) or self._programs["default"]

    def _run(self, chat: Chat, prompts: bool = False) -> str:
        given = {"messages": chat.messages, "tools": chat.tools, "documents": chat.documents}
        variables = {**self._named_tokens, **chat.variables, **given}
        try:
            return self._program(chat).run({**variables, "add_generation_prompt": prompts})
        except BeyondLimit:
            raise
        except Exception as error:  # A template is a program, so it may fail in any way.
            cause = shortened(str(error), 200)
            raise BadChat(UNFIT, f"the chat template fails on it: {cause}") from None
