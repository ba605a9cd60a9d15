"""SMC-PriorPrior, SMC-PriorPost and SMC-PostPost: three ways to draw a forest's next merge.

With k lineages, a given pair merges after a wait w with prior density exp(-k(k-1)/2 * w). Each
weight is that density, times the pair's factor Z, over the density of the proposal.
"""

import math
from typing import NamedTuple

from baytree._core.arrays import Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel
from baytree.coalescent.model.messages import Messages, Process, merge
from baytree.coalescent.sampling.comparisons import Comparisons, draw_pair, load, log_total
from baytree.coalescent.sampling.forests import EMPTY
from baytree.coalescent.sampling.waits import Outline, draw_wait, fit_outline


class Step(NamedTuple):
    """One merge in every particle. The arrays have a row for each."""

    process: Process
    messages: Messages
    n_lineages: int
    lineages: Ints
    heights: Floats
    uniforms: Floats  # (particles, 3), drawn beforehand so that threads change nothing
    parents: Ints  # The rows of the pool to write
    slots: Ints  # Out: (particles, 2)
    log_weights: Floats  # Out


@bare_kernel
def prior_prior(step: Step, start: int, stop: int) -> None:
    """Draw the wait and the pair from the prior. The weight is the pair's Z."""
    for particle in range(start, stop):
        _, first, second = step.uniforms[particle]
        one = int(first * step.n_lineages)
        other = (one + 1 + int(second * (step.n_lineages - 1))) % step.n_lineages
        seen = left = right = 0  # Count the slots that come before each of the two.
        for row in step.lineages[particle]:
            seen += row != EMPTY
            left, right = left + (seen <= one), right + (seen <= other)
        height = step.heights[particle] + _prior_wait(step, particle)
        step.log_weights[particle] = _merge(step, particle, left, right, height)


@bare_kernel
def prior_post(step: Step, start: int, stop: int, table: Comparisons) -> None:
    """Draw the wait from the prior, and the pair in proportion to Z. The weight is the mean Z."""
    for particle in range(start, stop):
        load(step.process, step.messages, table, step.lineages[particle])
        log_sum = _merge_by_posterior(step, particle, table, _prior_wait(step, particle))
        step.log_weights[particle] = log_sum - math.log(_merge_rate(step))


@bare_kernel
def post_post(step: Step, start: int, stop: int, table: Comparisons, outline: Outline) -> None:
    """Draw both from the posterior. The weight is then all but the same for every draw."""
    for particle in range(start, stop):
        if load(step.process, step.messages, table, step.lineages[particle]):
            fit_outline(outline, table, step.n_lineages, step.heights[particle])
        choice, uniform, _ = step.uniforms[particle]
        wait, log_density = draw_wait(outline, choice, uniform)
        log_sum = _merge_by_posterior(step, particle, table, wait)
        step.log_weights[particle] = log_sum - _merge_rate(step) * wait - log_density


@bare_inline
def _merge_rate(step: Step) -> float:
    return step.n_lineages * (step.n_lineages - 1) / 2


@bare_inline
def _prior_wait(step: Step, particle: int) -> float:
    return -math.log1p(-step.uniforms[particle, 0]) / _merge_rate(step)


@bare_inline
def _merge_by_posterior(step: Step, particle: int, table: Comparisons, wait: float) -> float:
    """Merge a pair drawn in proportion to its Z after this wait. Returns the log of their sum."""
    height = step.heights[particle] + wait
    log_sum = log_total(table, step.n_lineages, height)
    left, right = draw_pair(table, step.n_lineages, step.uniforms[particle, 2])
    _merge(step, particle, left, right, height)
    return log_sum


@bare_kernel
def _merge(step: Step, particle: int, left: int, right: int, height: float) -> float:
    lineages, parent = step.lineages[particle], step.parents[particle]
    log_z = merge(step.process, step.messages, lineages[left], lineages[right], parent, height)
    lineages[min(left, right)], lineages[max(left, right)] = parent, EMPTY
    step.slots[particle, 0], step.slots[particle, 1], step.heights[particle] = left, right, height
    return log_z
