"""A pattern as a graph of steps, and the outcome of each step under a backtracking engine."""

from typing import NamedTuple

from bpestage.text.patterns import tree
from bpestage.text.patterns.tree import Node, Unsupported
from bpestage.text.unicode.sets import CodeSet

MAX_STEPS = 4000

TAKE, FORK, LEAVE, AHEAD, BEHIND, MATCH = range(6)
# A step's outcome is MATCHES, or else the depth of the deepest atomic group in which backtracking
# may retry the failure.
MATCHES, FAILS = -1, 1 << 10


class Step(NamedTuple):
    kind: int
    then: int = 0
    other: int = 0  # A fork's second way, a lookahead's body, or the number of a set.
    depth: int = 0  # How many atomic groups enclose the step.
    is_wanted: bool = True


class Place(NamedTuple):
    """Everything that a pattern can observe about one position in a text."""

    takers: frozenset[tuple[int, int]]  # The TAKE steps that do not plainly fail, with outcomes.
    behind: frozenset[int]  # The lookbehind sets that contain the previous character.


class Graph:
    def __init__(self, pattern: Node) -> None:
        self.steps = [Step(MATCH)]
        self.sets: dict[CodeSet, int] = {}
        self.start = self._add(pattern, 0, 0)

    def _add(self, node: Node, then: int, depth: int) -> int:
        """Add the steps that match `node` and then go on at step `then`. Returns the first step."""
        match node:
            case tree.Character(codes):
                return self._new(Step(TAKE, then, self._set(codes)))
            case tree.Row(items):
                for item in reversed(items):
                    then = self._add(item, then, depth)
                return then
            case tree.Choice(branches):
                *firsts, last = (self._add(branch, then, depth) for branch in branches)
                for first in reversed(firsts):
                    last = self._new(Step(FORK, first, last, depth))
                return last
            case tree.Repeat():
                return self._add_repeat(node, then, depth)
            case tree.Atomic(item):
                return self._add(item, self._new(Step(LEAVE, then, depth=depth)), depth + 1)
            case tree.Ahead(item, is_wanted):
                return self._new(Step(AHEAD, then, self._add(item, 0, 0), is_wanted=is_wanted))
            case tree.Behind(tree.Character(codes), is_wanted):
                return self._new(Step(BEHIND, then, self._set(codes), is_wanted=is_wanted))
            case tree.Behind():
                raise Unsupported("a lookbehind that is not one character")
            case tree.Captured() | tree.Again():
                raise Unsupported("a backreference")

    def _add_repeat(self, node: tree.Repeat, then: int, depth: int) -> int:
        if (node.most is None or node.most > 1) and tree.may_be_empty(node.item):
            raise Unsupported("a repeat of something that may be empty")

        def fork(again: int) -> Step:
            return (
                Step(FORK, then, again, depth) if node.is_lazy else Step(FORK, again, then, depth)
            )

        first, least = then, node.least
        if node.most is None:
            loop = self._new(Step(FORK))
            body = self._add(node.item, loop, depth)
            self.steps[loop] = fork(body)
            first, least = (body, least - 1) if least else (loop, 0)
        for _ in range((node.most or node.least) - node.least):
            first = self._new(fork(self._add(node.item, first, depth)))
        for _ in range(least):
            first = self._add(node.item, first, depth)
        return first

    def _new(self, step: Step) -> int:
        if len(self.steps) == MAX_STEPS:
            raise Unsupported(f"more than the limit of {MAX_STEPS:,} steps")
        self.steps.append(step)
        return len(self.steps) - 1

    def _set(self, codes: CodeSet) -> int:
        return self.sets.setdefault(codes, len(self.sets))


class Lookout:
    """Evaluates steps at one place: a step's outcome, and the TAKE or MATCH step it leads to."""

    def __init__(self, graph: Graph, place: Place, may_end: bool = True) -> None:
        self._graph, self._place, self._may_end = graph, place, may_end
        self._takers = dict(place.takers)
        self._known: dict[int, tuple[int, int]] = {}

    def __call__(self, number: int) -> tuple[int, int]:
        if number not in self._known:
            self._known[number] = self._follow(number)
        return self._known[number]

    def _follow(self, number: int) -> tuple[int, int]:
        step = self._graph.steps[number]
        while step.kind == FORK:  # A loop, since a choice may have thousands of branches.
            if self(step.then)[0] < step.depth:
                return self(step.then)
            number, step = step.other, self._graph.steps[step.other]
        if step.kind == TAKE:
            return self._takers.get(number, FAILS), number
        if step.kind == MATCH:
            return MATCHES if self._may_end else FAILS, number
        if step.kind == LEAVE:
            outcome, reached = self(step.then)
            return min(outcome, step.depth), reached
        if step.kind == BEHIND:
            holds = step.other in self._place.behind
        else:
            ahead = self if self._may_end else Lookout(self._graph, self._place)
            holds = ahead(step.other)[0] == MATCHES
        return self(step.then) if holds == step.is_wanted else (FAILS, number)
