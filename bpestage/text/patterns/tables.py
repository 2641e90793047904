"""Compiles a pattern into two tables, which find its matches without backtracking.

Reading from right to left, one automaton learns the `Place` before each character: which steps can
still end in a match from there. Reading from left to right, the other automaton takes the first
such step at each fork. That is the match that a backtracking engine finds, and the time is linear
in the text.
"""

import json
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from bpestage.core import user_cache
from bpestage.core.code_digests import digest_code
from bpestage.core.digests import digest_value
from bpestage.text.patterns.graph import BEHIND, FAILS, MATCHES, TAKE, Graph, Lookout, Place
from bpestage.text.patterns.parser import parse
from bpestage.text.patterns.tree import Unsupported
from bpestage.text.unicode.sets import N_CODES

MAX_SYMBOLS = 255
MAX_CELLS = 1 << 18  # The limit for both tables together.

BETWEEN, IN_GAP = range(2)  # The first two walks, or forward states. All others are inside a match.
IMPOSSIBLE = -1


@dataclass(frozen=True)
class Tables:
    """A compiled pattern.

    A symbol is a character's class together with its context, which is what lookbehinds can see of
    the previous character.
    """

    edges: list[int]  # Where each range of code points starts.
    classes: list[int]  # The class of each range.
    contexts: list[int]  # The context that each class leaves. The start of a text has context 0.
    # backward[place][symbol] is the place before. Place c is the end of a text, in context c.
    backward: list[list[int]]
    # forward[walk][place] is twice the next walk, plus 1 if a pre-token starts.
    forward: list[list[int]]
    matches_nothing: bool  # Whether a match may be empty.

    def class_of(self, character: str) -> int:
        return self.classes[bisect_right(self.edges, ord(character)) - 1]

    @property
    def has_gaps(self) -> bool:
        """Whether some text belongs to no match."""
        inside = {place for row in self.backward for place in row}
        return any(self.forward[BETWEEN][place] >> 1 == IN_GAP for place in inside)


@lru_cache(64)
def tables_of(pattern: str) -> Tables:
    """Compile a pattern, or load its tables from the user's cache. Raises `Unsupported`."""
    name = f"pattern-{digest_value([digest_code(__name__), pattern])}"
    if (stored := user_cache.read(name)) is None:
        try:
            stored = json.dumps(vars(_compile(Graph(parse(pattern))))).encode()
        except RecursionError:
            stored = json.dumps("too many optional parts in a row").encode()
        except Unsupported as construct:
            stored = json.dumps(str(construct)).encode()
        user_cache.write(name, stored)
    if isinstance(found := json.loads(stored), str):
        raise Unsupported(found)
    return Tables(**found)


def _compile(graph: Graph) -> Tables:
    edges = sorted({0, N_CODES, *(edge for codes in graph.sets for edge in codes.edges)})
    index, memberships = {edge: i for i, edge in enumerate(edges)}, [0] * (len(edges) - 1)
    for codes, number in graph.sets.items():
        for i in (i for first, stop in codes.ranges() for i in range(index[first], index[stop])):
            memberships[i] |= 1 << number
    classes = list(dict.fromkeys(memberships))  # A class is a mask of the sets that hold it.
    asked = {step.other for step in graph.steps if step.kind == BEHIND}
    left_by = [frozenset(number for number in asked if mask >> number & 1) for mask in classes]
    contexts = list(dict.fromkeys([frozenset[int](), *left_by]))
    if len(classes) * len(contexts) > MAX_SYMBOLS:
        raise Unsupported(f"more than the limit of {MAX_SYMBOLS} kinds of character")
    takers = [
        [
            (n, step.then)
            for n, step in enumerate(graph.steps)
            if step.kind == TAKE and mask >> step.other & 1
        ]
        for mask in classes
    ]
    places, backward = _backward(graph, takers, contexts)
    return Tables(
        edges=[first for first, _ in pairwise(edges)],
        classes=list(map(classes.index, memberships)),
        contexts=list(map(contexts.index, left_by)),
        backward=backward,
        forward=_forward(graph, places, MAX_CELLS - len(places) * len(backward[0])),
        matches_nothing=any(Lookout(graph, place)(graph.start) == (MATCHES, 0) for place in places),
    )


def _backward(
    graph: Graph, takers: list[list[tuple[int, int]]], contexts: list[frozenset[int]]
) -> tuple[list[Place], list[list[int]]]:
    places = [Place(frozenset(), context) for context in contexts]
    numbers, rows = {place: i for i, place in enumerate(places)}, []
    for place in places:  # The list grows as new places are found.
        if len(places) * max(len(takers) * len(contexts), len(graph.steps) // 4) > MAX_CELLS:
            raise Unsupported(f"tables larger than the limit of {MAX_CELLS:,} cells")
        look, row = Lookout(graph, place), []
        hopeful = [
            frozenset((taker, look(then)[0]) for taker, then in steps if look(then)[0] != FAILS)
            for steps in takers
        ]
        for before in (Place(each, context) for context in contexts for each in hopeful):
            if before not in numbers:
                numbers[before] = len(places)
                places.append(before)
            row.append(numbers[before])
        rows.append(row)
    return places, rows


def _forward(graph: Graph, places: list[Place], max_cells: int) -> list[list[int]]:
    looks = [Lookout(graph, place) for place in places]
    steps = [-1, -2]  # The step that each walk goes on with.
    walks = {step: walk for walk, step in enumerate(steps)}

    def after(taker: int) -> int:
        step = graph.steps[taker].then
        if step not in walks:
            walks[step] = len(steps)
            steps.append(step)
        return 2 * walks[step]

    def afresh(look: Lookout, place: Place, is_in_gap: bool) -> int:
        outcome, reached = look(graph.start)
        is_empty = (outcome, reached) == (MATCHES, 0)
        if is_empty:  # An empty match cuts the text, and a longer match is tried there.
            outcome, reached = Lookout(graph, place, may_end=False)(graph.start)
        return (
            after(reached) + 1 if outcome == MATCHES else 2 * IN_GAP + (is_empty or not is_in_gap)
        )

    rows = [
        [afresh(*each, walk == IN_GAP) for each in zip(looks, places, strict=True)]
        for walk in (BETWEEN, IN_GAP)
    ]
    while len(rows) < len(steps):
        if len(steps) * len(places) > max_cells:
            raise Unsupported(f"tables larger than the limit of {MAX_CELLS:,} cells")
        found = (look(steps[len(rows)]) for look in looks)
        rows.append(
            [
                IMPOSSIBLE if outcome != MATCHES else after(reached) if reached else anew
                for (outcome, reached), anew in zip(found, rows[BETWEEN], strict=True)
            ]
        )
    return rows
