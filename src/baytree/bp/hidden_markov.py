"""A hidden Markov model with its observations, checked once for every algorithm on chains."""

from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.errors import InputError
from baytree._core.floats import as_floats
from baytree._core.slicing import slices
from baytree.bp import checks

_SUM_TOLERANCE = 1e-5
_CELLS_PER_BLOCK = 2**15
_MOST_UNROLLED = 8
_STEPS_WORTH_COMPILING = 200_000


class ObservedChains(NamedTuple):
    """Sequences laid end to end. `first` marks the step at which each begins."""

    initial: Floats
    transition: Floats
    log_likelihoods: Floats
    lengths: Ints
    first: Bools

    def blocks(self) -> list[tuple[int, int]]:
        """Ranges of steps that fit in the processor's cache, and are short enough for Ctrl-C."""
        n_steps, n_states = self.log_likelihoods.shape
        return [(s.start, s.stop) for s in slices(n_steps, n_states, budget=_CELLS_PER_BLOCK)]

    def states(self) -> Sized:
        """Something whose length tells a kernel the number of states.

        A tuple's length is part of its type, so Numba compiles loops of exactly that length. With
        few states these are several times as fast, which on a long job is worth a compilation.
        """
        n_steps, n_states = self.log_likelihoods.shape
        unrolled = n_states <= _MOST_UNROLLED and n_steps >= _STEPS_WORTH_COMPILING
        return (0,) * n_states if unrolled else self.initial

    def observed(self, start: int, stop: int) -> Floats:
        """These steps' log likelihoods, with zeros where nothing was observed."""
        block = self.log_likelihoods[start:stop]
        if not block.max() < np.inf:
            block = np.where(np.isnan(block).all(axis=1, keepdims=True), 0.0, block)
            if not block.max() < np.inf:
                row, state = np.argwhere(~(block < np.inf))[0]
                raise InputError(
                    f"log_likelihoods is {block[row, state]} for state {state} at "
                    f"{self.place(start + row)}; a missing observation is NaN for every state"
                )
        return np.require(block, requirements=["C", "W"])  # One layout, so one compilation.

    def place(self, step: int) -> str:
        if len(self.lengths) == 1:
            return f"step {step}"
        ends = self.lengths.cumsum()
        sequence = int(ends.searchsorted(step, side="right"))
        return f"step {step - ends[sequence] + self.lengths[sequence]} of sequence {sequence}"

    def impossible(self, step: int) -> str:
        return f"the observations are impossible: no path of states fits {self.place(step)}"


def read_chains(
    initial: ArrayLike, transition: ArrayLike, log_likelihoods: Any, lengths: ArrayLike | None
) -> ObservedChains:
    start, moves = as_floats(initial, "initial"), as_floats(transition, "transition")
    if start.ndim != 1 or not start.size or moves.shape != (start.size, start.size):
        raise InputError(
            f"initial has shape {start.shape} and transition {moves.shape}, not (K,) and (K, K)"
        )
    start, moves = _as_laws(start, "initial"), _as_laws(moves, "transition")
    table, sizes = _end_to_end(log_likelihoods, len(start))
    if lengths is not None:
        if len(sizes) > 1:
            raise InputError("lengths= cuts one (T, K) array, but the sequences are already apart")
        sizes = checks.whole_numbers(lengths, "lengths")
        if sizes.sum() != len(table) or sizes.min() < 0:
            raise InputError(f"lengths must be non-negative and add up to the {len(table):,} steps")
    first = np.zeros(len(table), dtype=bool)
    first[(sizes.cumsum() - sizes)[sizes > 0]] = True
    return ObservedChains(start, moves, table, sizes, first)


def _as_laws(laws: Floats, name: str) -> Floats:
    """Rounding is divided out, since a long chain would multiply it up in the likelihood."""
    totals = laws.sum(axis=-1, keepdims=True)
    errors = np.abs(totals - 1)
    if laws.min() >= 0 and errors.max() <= _SUM_TOLERANCE:
        return np.ascontiguousarray(laws / totals)
    checks.log_potentials(laws, name, log=False)
    if laws.ndim == 1:
        raise InputError(f"{name} sums to {laws.sum():.6g}, not 1")
    row = int(errors.argmax())
    transposed = np.abs(laws.sum(axis=0) - 1).max() <= _SUM_TOLERANCE
    hint = "; its columns do, so transpose it to [from, to]" if transposed else ""
    raise InputError(f"row {row} of {name} sums to {laws[row].sum():.6g}, not 1{hint}")


def _end_to_end(log_likelihoods: Any, n_states: int) -> tuple[Floats, Ints]:
    given = log_likelihoods
    if (
        isinstance(given, list | tuple)
        and given
        and as_floats(given[0], "log_likelihoods").ndim == 2
    ):
        parts = [as_floats(part, "log_likelihoods") for part in given]
        for index, part in enumerate(parts):
            if part.shape[1:] != (n_states,):
                raise InputError(
                    f"log_likelihoods[{index}] has shape {part.shape}, not (T, {n_states})"
                )
        table, sizes = np.concatenate(parts), np.array([len(part) for part in parts])
    else:
        table = as_floats(given, "log_likelihoods")
        if table.ndim not in (2, 3) or table.shape[-1] != n_states:
            raise InputError(f"log_likelihoods has shape {table.shape}, not (T, {n_states})")
        sizes = np.full(len(table) if table.ndim == 3 else 1, table.shape[-2])
        table = table.reshape(-1, n_states)
    if not len(table):
        raise InputError("log_likelihoods has no steps")
    return table, sizes
