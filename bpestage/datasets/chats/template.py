"""Runs chat templates in Jinja's sandbox, with the settings and helpers that transformers gives."""

import datetime
import json
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox
import jinja2.utils

from bpestage.core.errors import InputError, shortened
from bpestage.datasets.chats.conversation import UNFIT, BadChat, Chat
from bpestage.datasets.chats.settings import ChatSettings


class Template:
    """A tokenizer's chat templates. A chat with tools takes the one named `tool_use`, if any."""

    def __init__(self, settings: ChatSettings) -> None:
        sandbox = _Sandbox(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, jinja2.ext.loopcontrols]
        )
        sandbox.filters["tojson"] = _to_json
        sandbox.globals.update(raise_exception=_refuse, namespace=_namespace, dict=_Dict())
        if settings.date:
            day = datetime.datetime.fromisoformat(settings.date)
            sandbox.globals["strftime_now"] = lambda form: day.strftime(form)
        sources = settings.templates
        used = [sources["default"], sources.get("tool_use", sources["default"])]
        try:
            self._plain, self._with_tools = map(sandbox.from_string, used)
        except jinja2.TemplateSyntaxError as error:
            raise InputError.at("the chat template", error.lineno, str(error.message)) from None
        self._defaults = {**sandbox.globals, **settings.named_tokens, "documents": None}
        self.source = "".join(used)

    def render(self, chat: Chat, prompts: bool = False) -> str:
        """Render a chat. With `prompts`, the text ends in the prompt for the assistant's turn."""
        template = self._plain if chat.tools is None else self._with_tools
        given = {"messages": chat.messages, "tools": chat.tools, "add_generation_prompt": prompts}
        try:
            return template.render({**self._defaults, **chat.variables, **given})
        except Exception as error:  # A template is a program, so it may fail in any way.
            cause = shortened(str(error), 200)
            raise BadChat(UNFIT, f"the chat template fails on it: {cause}") from None


class _Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    _METHODS = frozenset(dir(dict))

    def getattr(self, obj: Any, attribute: str) -> Any:
        # For `message.role`, Jinja would first raise and catch an AttributeError.
        if type(obj) is dict and attribute in obj and attribute not in self._METHODS:
            return obj[attribute]
        return super().getattr(obj, attribute)


class _Generation(jinja2.ext.Extension):
    """Accepts `{% generation %}` blocks. Their marks are not needed to find the turns."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.Scope(body, lineno=line)


class _Namespace(jinja2.utils.Namespace):
    """A namespace on which a template cannot plant Python's special methods."""

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            _refuse(f"a namespace's attribute must not start with an underscore, as {name!r} does")
        super().__setitem__(name, value)


def _namespace(*items: Any, **more: Any) -> _Namespace:
    namespace = _Namespace()
    for name, value in dict(*items, **more).items():
        namespace[name] = value
    return namespace


class _Dict:
    """Stands in for `dict`, so that a template never holds a Python class."""

    def __call__(self, /, *items: Any, **more: Any) -> dict[Any, Any]:
        return dict(*items, **more)

    def fromkeys(self, keys: Any, value: Any = None) -> dict[Any, Any]:
        return dict.fromkeys(keys, value)


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Plain JSON. Jinja's own filter would sort the keys, and escape the text for HTML."""
    layout = {"indent": indent, "separators": separators, "sort_keys": sort_keys}
    return json.dumps(value, ensure_ascii=ensure_ascii, **layout)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
