"""Options are declared once, as the fields of a frozen dataclass.

    @dataclass(frozen=True, kw_only=True)
    class Example(Options):
        seed: int = option(Whole(), 0, help="The seed of the sample.")

The config's checks, the flags, `help()`, the manifest's settings, the reference tables and the
config's JSON Schema all follow from those declarations.
"""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeVar

from bpestage.core.errors import excerpt
from bpestage.core.kinds import Kind, Misfit, TypeMisfit, at_key

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    kind: Kind
    default: Any = None
    help: str = ""
    required: bool = False
    shown_default: str = ""  # For a default that depends on other options.
    flag: str | None = ""  # "" spells the flag like the key. None means no flag.
    metavar: str = ""
    # When a manifest lists the option.
    recorded: Literal["always", "if given", "never"] = "if given"

    @property
    def help_with_values(self) -> str:
        names = ", ".join(f"`{name}`" for name in self.kind.names)
        return f"{self.help} Values: {names}." if names else self.help

    @property
    def default_in_words(self) -> str:
        if self.required or self.shown_default:
            return self.shown_default or "required"
        if isinstance(self.default, tuple) and self.default:
            return f"[{', '.join(self.default)}]"
        return "not set" if self.default in (None, ()) else str(self.default).lower()


def option(kind: Kind, default: Any = None, **more: Any) -> Any:
    """Declare a field of an `Options` class. The arguments are those of `Option`."""
    return field(default=default, metadata={"option": Option(kind, default, **more)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The base class of option groups, which checks its fields on creation.

    A field that is given as None takes its default.
    """

    def __post_init__(self) -> None:
        for name, declared in options_of(type(self)).items():
            value = getattr(self, name)
            if value is None and declared.required:
                raise Misfit(f"`{name}` is required")
            with at_key(name):
                value = declared.default if value is None else declared.kind.checked(value)
            object.__setattr__(self, name, value)

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> Self:
        """Like the constructor, but an unknown key gets an error that suggests the right one."""
        check_known(keys, list(options_of(cls)))
        return cls(**keys)

    @classmethod
    def among(cls, keys: Mapping[str, Any]) -> Self:
        """Build the options from this class's keys in `keys`, and ignore all other keys."""
        return cls(**{name: keys[name] for name in options_of(cls) if name in keys})

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in options_of(type(self))}

    def recorded(self) -> dict[str, Any]:
        """The settings that a manifest lists."""
        return {
            name: getattr(self, name)
            for name, declared in options_of(type(self)).items()
            if declared.recorded == "always"
            or (declared.recorded == "if given" and getattr(self, name) != declared.default)
        }


@dataclass(frozen=True)
class Keys(Kind):
    """The kind of a nested group of options. Its plain form is a dict of the given keys."""

    group: type[Options]
    main: str = ""  # The key whose value may stand for the whole mapping, as in `pack: 2048`.

    @property
    def main_kind(self) -> Kind | None:
        return options_of(self.group)[self.main].kind if self.main else None

    @property
    def expected(self) -> str:
        declared = options_of(self.group)
        names = [name for name in declared if declared[name].required] or list(declared)
        mapping = f"a mapping with keys such as {' and '.join(f'`{name}`' for name in names[:2])}"
        return f"{self.main_kind.expected}, or {mapping}" if self.main_kind else mapping

    def takes(self, value: Any) -> bool:
        return isinstance(value, Mapping) or bool(self.main_kind and self.main_kind.takes(value))

    def parsed(self, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        kinds = {name: each.kind for name, each in options_of(self.group).items()}
        # In a config, a key without a value counts as not given.
        given = {key: None if item == "" else item for key, item in value.items()}
        return {
            key: kinds[key].parsed(item) if key in kinds else item for key, item in given.items()
        }

    def _plain(self, value: Any) -> dict[str, Any]:
        value = value if isinstance(value, Mapping) else {self.main: value}
        checked = self.group.of(value)
        return {name: getattr(checked, name) for name in value if value[name] is not None}


def options_of(group: type[Options]) -> dict[str, Option]:
    return {each.name: each.metadata["option"] for each in fields(group) if each.metadata}


def redeclared(group: type[Options], name: str, **changes: Any) -> Any:
    """Declare a group's option again in a subclass, with some changes."""
    return option(**{**vars(options_of(group)[name]), **changes})


def taking(group: type[Options], *positional: str) -> Callable[[Function], Function]:
    """Show a group's options in the signature and the docstring of a function with `**options`.

    The docstring says `{options}` where they belong. `positional` names the options that the
    function takes as parameters of its own.
    """

    def describe(function: Function) -> Function:
        declared = {k: v for k, v in options_of(group).items() if k not in positional}
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for name, each in declared.items()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        paragraphs = [
            textwrap.fill(
                f"{name}: {each.help_with_values} Default: {each.default_in_words}.",
                92,
                subsequent_indent=" " * 4,
            )
            for name, each in declared.items()
        ]
        listed = textwrap.indent("\n".join(paragraphs), " " * 4).lstrip()
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("{options}", listed)
        return function

    return describe


def check_known(keys: Mapping[str, Any], known: list[str]) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(known)}"
            raise TypeMisfit(f"unknown key {excerpt(key)}; {advice}")
