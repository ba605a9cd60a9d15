"""Forward-backward in plain probabilities, rescaled at each step.

It is several times as fast as working in logs, and exact unless a state that underflowed is needed
later. The forward pass watches for that, and gives up at the first step where it could happen.
"""

import math
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats
from baytree._core.exp import fast_exp
from baytree._core.jit import bare_kernel, kernel, vector_kernel
from baytree._core.progress import Report
from baytree.bp.hidden_markov import ObservedChains

# While predictions and normalisers exceed this, what underflows is under 1e-27 of any of them.
_SAFE = 1e-140


class StateLaws(NamedTuple):
    """Filtered and smoothed laws, and the log likelihood of each sequence that has a step."""

    filtered: Floats
    smoothed: Floats
    log_likelihoods: Floats


def forward_backward(chains: ObservedChains, report: Report) -> StateLaws | None:
    """None if these chains need logs."""
    shape, blocks, states = chains.log_likelihoods.shape, chains.blocks(), chains.states()
    # Until the backward pass reaches a step, its smoothed law holds the prediction.
    filtered, smoothed = np.empty(shape), np.empty(shape)
    totals = np.zeros(np.count_nonzero(chains.lengths))
    peaks, spare = np.empty(blocks[0][1]), np.empty((2, shape[1]))
    into, sequence = chains.transition.T.copy(), -1
    for start, stop in blocks:
        observed = chains.observed(start, stop)
        _likelihoods(states, observed, filtered[start:stop], peaks)
        sequence = _forward(
            states, chains.initial, into, chains.first[start:], observed, peaks,
            filtered[start:], smoothed[start:], totals, sequence,
        )  # fmt: skip
        if sequence < 0:
            return None
        report(stop / shape[0] / 2)
    for start, stop in reversed(blocks):
        _backward(states, chains.transition, chains.first, start, stop, filtered, smoothed, spare)
        report(1 - start / shape[0] / 2)
    return StateLaws(filtered, smoothed, totals)


@kernel
def _likelihoods(states: Sized, logs: Floats, scaled: Floats, peaks: Floats) -> None:
    """Each step's likelihoods over their largest, whose log goes in `peaks`."""
    for t in range(len(logs)):
        peak = logs[t, 0]
        for k in range(1, len(states)):
            peak = logs[t, k] if logs[t, k] > peak else peak
        peaks[t] = peak
        for k in range(len(states)):
            scaled[t, k] = logs[t, k] - peak
    cells = scaled.reshape(scaled.size)
    for cell in range(len(cells)):
        cells[cell] = fast_exp(cells[cell])


@vector_kernel
def _forward(
    states: Sized,
    initial: Floats,
    into: Floats,
    first: Bools,
    observed: Floats,
    peaks: Floats,
    filtered: Floats,
    predicted: Floats,
    totals: Floats,
    sequence: int,
) -> int:
    """Turn a block's likelihoods into filtered laws. Gives the sequence reached; -1 if unsafe."""
    size = len(states)
    log_total, product = 0.0, 1.0
    for t in range(len(observed)):
        if first[t]:
            sequence += 1
            for k in range(size):
                predicted[t, k] = initial[k]
        total = 0.0
        for k in range(size):
            filtered[t, k] *= predicted[t, k]
            total += filtered[t, k]
        if not total > _SAFE:
            return -1
        scale = 1 / total
        goes_on = t + 1 < len(first) and not first[t + 1]
        if goes_on:
            faint = False
            for j in range(size):
                reach = 0.0
                for k in range(size):
                    reach += into[j, k] * filtered[t, k]
                predicted[t + 1, j] = reach * scale
                faint |= reach < _SAFE * total
            if faint and _faint_but_possible(into, observed, predicted, t):
                return -1
        for k in range(size):
            filtered[t, k] *= scale
        log_total, product = log_total + peaks[t], product * total
        if product < _SAFE or not goes_on or t + 1 == len(observed):
            totals[sequence] += log_total + math.log(product)
            log_total, product = 0.0, 1.0
    return sequence


@bare_kernel
def _faint_but_possible(into: Floats, observed: Floats, predicted: Floats, t: int) -> bool:
    """Whether some path leads to a state whose prediction for step t + 1 is too small to trust."""
    for j in range(len(into)):
        if predicted[t + 1, j] < _SAFE:
            for k in range(len(into)):
                if into[j, k] > 0 and predicted[t, k] > 0 and observed[t, k] > -np.inf:
                    return True
    return False


@vector_kernel
def _backward(
    states: Sized,
    transition: Floats,
    first: Bools,
    start: int,
    stop: int,
    filtered: Floats,
    laws: Floats,
    ratios: Floats,
) -> None:
    """Replace predictions by smoothed laws. `ratios` carries the latter over the former."""
    size = len(states)
    for t in range(stop - 1, start - 1, -1):
        is_last = t + 1 == len(first) or first[t + 1]
        now = t & 1
        for k in range(size):
            future = 0.0
            for j in range(size):
                future += transition[k, j] * ratios[1 - now, j]
            future = 1.0 if is_last else future
            gain = filtered[t, k] / laws[t, k] if laws[t, k] > 0 else 0.0
            laws[t, k] = filtered[t, k] * future
            ratios[now, k] = gain * future
