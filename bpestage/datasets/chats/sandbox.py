"""Runs templates in Jinja's sandbox, with the helpers of transformers and within our `limits`."""

import datetime
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import jinja2
import jinja2.ext
import jinja2.filters
import jinja2.parser
import jinja2.sandbox
import jinja2.utils
import jinja2.visitor
from jinja2 import nodes

from bpestage.core.errors import InputError, shortened
from bpestage.datasets.chats import limits

# Filters that are common, and whose result is no larger than what they are given.
_HARMLESS = ("trim", "length", "count", "default", "d", "first", "last", "items", "safe")
_STEP, _CHECKED, _JOINED = "a step", "a checked value", "joined"  # No template can spell the first.
_SLICED = "a slice"
_UNCHECKED_SUMS = 8  # A longer chain such as a + a + a ... is checked on its way.


class Program(NamedTuple):
    run: Callable[[Mapping[str, Any]], str]
    trailing_space: str


class Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    """`date` is what a template takes for today."""

    intercepted_binops = frozenset(["*", "**", "%"])
    _DICT_METHODS = frozenset(dir(dict))

    def __init__(self, date: str | None) -> None:
        self._budget = budget = limits.Budget()
        extensions = [_Generation, jinja2.ext.loopcontrols]
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
        self.finalize = lambda value: budget.written(value)
        self.filters["tojson"] = _to_json
        for name in self.filters.keys() - _HARMLESS:
            self.filters[name] = self._limited(name, self.filters[name])
        # The context is asked for so that Jinja does not run the first while it compiles.
        self.filters[_STEP] = jinja2.pass_eval_context(lambda _, value: budget.step(value))
        self.filters[_CHECKED] = lambda value: budget.checked(value)
        self.filters[_SLICED] = lambda value: budget.sliced(value)
        self.filters["trim"] = self._trim
        self.filters[_JOINED] = lambda values: self.concat(map(str, budget.checked(values)))
        self.globals.update(raise_exception=_refuse, namespace=_namespace, dict=_Dict())
        self.globals["range"] = _range
        del self.globals["lipsum"]
        if date:
            day = datetime.datetime.fromisoformat(date)
            self.globals["strftime_now"] = lambda form: day.strftime(form)

    def program(self, source: str) -> Program:
        if len(source) > limits.MAX_SOURCE_CHARACTERS:
            limit = limits.MAX_SOURCE_CHARACTERS
            raise InputError(f"the chat template is longer than the limit of {limit:,} characters")
        try:
            self._budget.start({})
            tree = self.parse(source)
            trailing_space = _take_trailing_space(tree)
            template = self.from_string(_Metering().visit(tree).set_environment(self))
        except jinja2.TemplateSyntaxError as error:
            raise InputError.at("the chat template", error.lineno, str(error.message)) from None
        except (RecursionError, MemoryError):
            raise InputError("the chat template is nested too deeply") from None
        except (SyntaxError, ValueError) as error:  # Jinja leaves some faults for Python to find.
            cause = shortened(error.msg if isinstance(error, SyntaxError) else str(error), 200)
            raise InputError(f"the chat template cannot be compiled: {cause}") from None

        def run(variables: Mapping[str, Any]) -> str:
            self._budget.start(variables)
            return template.render(variables)

        return Program(run, trailing_space)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # For `message.role`, Jinja would first raise and catch an AttributeError.
        if type(obj) is dict and attribute in obj and attribute not in self._DICT_METHODS:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def concat(self, pieces: Iterable[str]) -> str:
        pieces = list(pieces)
        self._budget.allow(sum(map(len, pieces)))
        return "".join(pieces)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        self._budget.allow_operator(operator, left, right)
        result = super().call_binop(context, operator, left, right)
        return result if type(result) is int else self._budget.checked(result)

    def call(self, context: Any, function: Any, /, *given: Any, **named: Any) -> Any:
        budget = self._budget
        budget.step()
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `format`.
        if (name := getattr(method, "__name__", "")) in limits.GROWING:
            given = tuple(list(each) if isinstance(each, Iterator) else each for each in given)
            own = [value for key, value in named.items() if not key.startswith("_")]
            operands = [getattr(method, "__self__", ""), *given, *own]
            if name in ("join", "fromkeys"):  # These take the items second.
                operands[:2] = operands[1::-1]
            budget.allow_call(name, operands[0], operands[1:])
        elif given and name in limits.SEARCHING:
            budget.allow_quadratic(getattr(method, "__self__", ""), given[0])
        elif isinstance(function, jinja2.runtime.Macro | jinja2.runtime.LoopContext):
            for value in (*given, *named.values()):
                if isinstance(value, str | list):
                    budget.checked(value)
        return budget.checked(super().call(context, function, *given, **named))

    def _trim(self, value: Any, chars: str | None = None) -> str:
        if chars:
            self._budget.allow_quadratic(value, chars)
        return jinja2.filters.do_trim(value, chars)

    def _limited(self, name: str, apply: Callable[..., Any]) -> Callable[..., Any]:
        budget = self._budget

        @functools.wraps(apply)
        def limited(*given: Any, **named: Any) -> Any:
            budget.step()
            if name in limits.GROWING:
                given = tuple(list(each) if isinstance(each, Iterator) else each for each in given)
                subject, *others = (each for each in given if not isinstance(each, _JINJAS_OWN))
                budget.allow_call(name, subject, [*others, *named.values()])
                if name in limits.COPYING and not all(type(each) is int for each in subject):
                    budget.allow_quadratic(subject, subject)
            result = apply(*given, **named)
            return budget.written(result) if isinstance(result, str) else budget.checked(result)

        return limited


_JINJAS_OWN = jinja2.Environment | nodes.EvalContext  # What Jinja passes first to some filters.


class _Metering(jinja2.visitor.NodeTransformer):
    """Adds checks to a template: of the time in each loop, and of the values that can pile up.

    A value can only keep growing if it is assigned, passed to a macro, or listed in another value.
    """

    def __init__(self) -> None:
        self._depth = 0  # How many sums enclose the node.

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        self.generic_visit(loop)
        if loop.test:
            loop.test = _filtered(loop.test, _STEP)
        loop.body.insert(0, nodes.ExprStmt(_filtered(nodes.Const(None), _STEP), lineno=loop.lineno))
        return loop

    def visit_Add(self, node: nodes.Add) -> nodes.Node:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        is_due = self._depth % _UNCHECKED_SUMS == _UNCHECKED_SUMS - 1
        return _filtered(node, _CHECKED) if is_due else node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(nodes.List(node.nodes, lineno=node.lineno), _JOINED)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return _filtered(node, _SLICED) if isinstance(node.arg, nodes.Slice) else node

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        node.node = _checked_if_it_sums(node.node)
        return node

    def visit_With(self, node: nodes.With) -> nodes.Node:
        self.generic_visit(node)
        node.values = list(map(_checked_if_it_sums, node.values))
        return node

    def visit_List(self, node: nodes.Literal) -> nodes.Node:
        self.generic_visit(node)
        is_target = getattr(node, "ctx", "load") != "load"  # As in `for key, value in ...`.
        is_constant = all(isinstance(each, nodes.Const) for each in node.iter_child_nodes())
        return node if is_target or is_constant else _filtered(node, _CHECKED)

    visit_Tuple = visit_Dict = visit_List


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _checked_if_it_sums(node: Any) -> Any:
    return (
        _filtered(node, _CHECKED) if isinstance(node, nodes.Add) or node.find(nodes.Add) else node
    )


def _take_trailing_space(tree: nodes.Template) -> str:
    """Remove the whitespace that follows a template's last tag, and return it."""
    last = tree.body[-1] if tree.body else None
    text = last.nodes[-1] if isinstance(last, nodes.Output) and last.nodes else None
    if not (isinstance(text, nodes.TemplateData) and text.data.isspace()):
        return ""
    space, text.data = text.data, ""
    return space


class _Generation(jinja2.ext.Extension):
    """Accepts `{% generation %}` blocks. Their marks are not needed to find the turns."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class _Namespace(jinja2.utils.Namespace):
    """A namespace on which a template cannot plant Python's special methods."""

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            _refuse(f"a namespace's attribute must not start with an underscore, as {name!r} does")
        super().__setitem__(name, value)

    def __repr__(self) -> str:
        return "<Namespace>"  # Its content would escape the limit on a value's size.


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


def _range(*bounds: int) -> range:
    """Huge numbers could all have one hash, which would make `unique` run for minutes."""
    if any(abs(each) >> 32 for each in bounds):
        raise limits.BeyondLimit("the chat template computes a number beyond the limit")
    return jinja2.sandbox.safe_range(*bounds)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)
