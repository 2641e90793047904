"""Runs a compiled pattern. `bpestage.text.patterns.tables` explains the two passes.

A whole batch goes through at once. To keep the incoming pre-tokens independent, each one's last
character ignores the place after it, and its first character ignores the walk before it. A
character's continuation bytes pass the place and the walk on unchanged.
"""

from typing import NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int32s, Int64s, power_of_two
from bpestage.core.jit import inline, kernel
from bpestage.core.jit.bits import copy_short
from bpestage.core.jit.intrinsics import bytes_between, trailing_zeros
from bpestage.core.jit.utf8 import decode
from bpestage.core.strings import byte_alphabet
from bpestage.text.normalize.edits import Found
from bpestage.text.patterns.tables import BETWEEN, IMPOSSIBLE, IN_GAP, Tables
from bpestage.text.splitting.pretokens import Pretokens, Workspace, is_added
from bpestage.text.unicode.sets import N_CODES

_LANES = 4


class StateTable(NamedTuple):
    """A transition table.

    A state is held as its row's offset, so a step is one add and one load.
    """

    rows: Int32s
    row_bits: int

    @classmethod
    def of(cls, following: Array) -> "StateTable":
        rows = np.zeros((len(following), power_of_two(following.shape[1])), np.int32)
        rows[:, : following.shape[1]] = following * rows.shape[1]
        return cls(rows.ravel(), rows.shape[1].bit_length() - 1)


class Machine(NamedTuple):
    classes: Bytes  # The class of each code point, or of each byte if there are only 256.
    contexts: Int32s  # What each class adds to the next symbol. Empty if nothing looks behind.
    inner_byte: int  # The symbol of a continuation byte.
    last_character: int  # Added to the symbol of a pre-token's last character.
    first_character: int  # Added to the place of a pre-token's first character.
    backward: StateTable
    forward: StateTable

    @classmethod
    def of(cls, tables: Tables, over_bytes: bool = False) -> "Machine":
        before, contexts = np.array(tables.backward), np.array(tables.contexts)
        n_places, n_symbols = before.shape
        # Each place has a twin, which marks it as carried over a continuation byte.
        twins = n_places + np.arange(n_places)[:, None]
        symbols = np.arange(n_symbols)
        at_end = before[contexts[symbols % len(contexts)], symbols]
        backward = np.hstack([before, twins, np.tile(at_end, (n_places, 1))])
        after = np.array(tables.forward)
        # Only a lane's guessed state reaches IMPOSSIBLE.
        after = np.where(after == IMPOSSIBLE, after[BETWEEN], after)
        unchanged = np.tile(2 * np.arange(len(after))[:, None], n_places)
        forward = np.hstack([after, unchanged, np.tile(after[BETWEEN], (len(after), 1))])
        automaton = StateTable.of(np.vstack([backward, backward]))
        classes = np.repeat(np.array(tables.classes, np.uint8), np.diff([*tables.edges, N_CODES]))
        return cls(
            classes[list(map(ord, byte_alphabet()))] if over_bytes else classes,
            (contexts * len(contexts) if contexts.any() else contexts[:0]).astype(np.int32),
            n_symbols,
            n_symbols + 1,
            (2 * n_places) << automaton.row_bits,
            automaton,
            # A state also records whether a pre-token starts.
            StateTable.of(np.repeat(forward, 2, axis=0)),
        )

    def cut(self, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
        bounds, moved = workspace.room_for(self, pretokens)
        one, other = (
            workspace.buffer(Machine, name, len(pretokens.text)) for name in ("one", "other")
        )
        _cut(self, pretokens, one, other, bounds, moved)
        return pretokens.refined(bounds, moved)

    def matches(self, pretokens: Pretokens, workspace: Workspace) -> tuple[Pretokens, Array]:
        """Cut the pre-tokens, and mark the new ones that are matches or added tokens."""
        parts = self.cut(pretokens, workspace)
        states = workspace.buffer(Machine, "one", len(pretokens.text)).take(parts.bounds[:-1])
        is_match = states >> (self.forward.row_bits + 1) != IN_GAP
        is_match[parts.added] = True
        return parts, is_match

    def cut_without_gaps(self, pretokens: Pretokens, workspace: Workspace) -> Pretokens:
        parts, is_match = self.matches(pretokens, workspace)
        size, n_parts = len(parts.text), len(is_match)
        text = workspace.buffer(self, "text", size, np.uint8)
        bounds = workspace.buffer(self, "kept", n_parts + 1)
        moved = workspace.buffer(self, "moved", n_parts + 1, np.int64)
        gaps = workspace.room_for_edits(n_parts, 0)
        n = _close_gaps(parts, is_match.view(np.uint8), text, bounds, moved, gaps)
        workspace.remember(parts.text, gaps.edits(n_parts - n))
        return parts._replace(text=text[: bounds[n]]).refined(bounds, moved[: n_parts + 1])


@kernel
def _close_gaps(
    parts: Pretokens, is_match: Bytes, text: Bytes, bounds: Int32s, moved: Int64s, gaps: Found
) -> int:
    """Copy the matches to `text`, and list the other parts in `gaps`. Returns how many match."""
    n = written = moved[0] = 0
    for part in range(len(is_match)):
        start, stop, gap = parts.bounds[part], parts.bounds[part + 1], part - n
        copy_short(text, written, parts.text, start, stop - start)
        # Both lists are written, and only one grows, which saves a branch.
        gaps.starts[gap], gaps.stops[gap], gaps.offsets[gap + 1] = start, stop, 0
        bounds[n] = written
        n, written = n + is_match[part], written + is_match[part] * (stop - start)
        moved[part + 1] = n
    bounds[n] = written
    return n


@kernel
def _cut(
    machine: Machine,
    pretokens: Pretokens,
    one: Int32s,
    other: Int32s,
    bounds: Int32s,
    moved: Int64s,
) -> None:
    old, size = pretokens.bounds, pretokens.bounds[len(pretokens.bounds) - 1]
    symbols, places, walks = one, other, one
    for pretoken in range(len(old) - 1):
        _classify(machine, pretokens.text, old[pretoken], old[pretoken + 1], symbols)
    _run(machine.backward.rows, symbols, 0, places, size - 1, -1, size)
    for pretoken in range(len(old) - 1):
        if old[pretoken] < old[pretoken + 1]:
            places[old[pretoken]] += machine.first_character
    _run(machine.forward.rows, places, machine.backward.row_bits, walks, 0, 1, size)
    n = passed = moved[0] = 0
    for pretoken in range(len(old) - 1):
        if is_added(pretokens, passed, pretoken):
            bounds[n] = old[pretoken]
            n, passed = n + 1, passed + 1
        else:
            for at in range(old[pretoken], old[pretoken + 1]):
                bounds[n] = at
                n += (walks[at] >> machine.forward.row_bits) & 1
        moved[pretoken + 1] = n
    bounds[n] = size


@inline
def _classify(machine: Machine, text: Bytes, at: int, end: int, symbols: Int32s) -> None:
    last, context, looks_behind = -1, 0, len(machine.contexts) > 0
    while at < end:
        if text[at] < 0x80 and at + 64 <= len(text) and not looks_behind:
            stop = min(at + trailing_zeros(bytes_between(text, at, 0x80, 0xFF)), end)
            for i in range(at, stop):
                symbols[i] = machine.classes[text[i]]
            last, at = stop - 1, stop
            continue
        code, stop = decode(text, at, end) if len(machine.classes) > 256 else (text[at], at + 1)
        symbols[at] = machine.classes[code] + context
        if looks_behind:
            context = machine.contexts[machine.classes[code]]
        for i in range(at + 1, min(stop, at + 4)):
            symbols[i] = machine.inner_byte
        last, at = at, stop
    if last >= 0:
        symbols[last] += machine.last_character


@inline
def _run(
    rows: Int32s, inputs: Int32s, shift: int, states: Int32s, at: int, step: int, n: int
) -> None:
    """Take n steps from `at`, and keep each state.

    A step waits for the one before, so four lanes run at once, each from a guessed state. Then each
    lane is run again from its true state until both runs agree, which usually happens within a
    word.
    """
    lane = n // _LANES * step
    first = second = third = fourth = 0
    for done in range(n // _LANES):
        i = at + done * step
        states[i] = first = rows[first + (inputs[i] >> shift)]
        states[i + lane] = second = rows[second + (inputs[i + lane] >> shift)]
        states[i + 2 * lane] = third = rows[third + (inputs[i + 2 * lane] >> shift)]
        states[i + 3 * lane] = fourth = rows[fourth + (inputs[i + 3 * lane] >> shift)]
    for number in range(1, _LANES + 1):
        start, is_rest = at + number * lane, number == _LANES
        state = states[start - step] if lane else 0
        for done in range((n % _LANES) if is_rest else n // _LANES):
            i = start + done * step
            state = rows[state + (inputs[i] >> shift)]
            if state == states[i] and not is_rest:
                break
            states[i] = state
