"""How much more the evidence wanders within a source than the model allows, and what to do then.

Where a change lies is told by the running sum of one source's log chances less the other's. Less
its expected steps, that sum is a martingale under the model, so a block of it varies as much as its
steps do together. Real sources drift, as a genome does from gene to gene, and blocks vary more, by
a factor: the dispersion. As in quasi-likelihood, the evidence on a position is then worth that many
times less.
"""

import math

import numpy as np

from baytree._core.arrays import Floats
from baytree.context.changes.evidence import left_out_chances
from baytree.context.changes.labelling import Labelling
from baytree.context.changes.segments import SegmentPrior

FEWEST_OBSERVATIONS = 512

_BLOCKS = (32, 64, 128, 256, 512, 1024)
_FEWEST_BLOCKS = 16
_STANDARD_ERRORS = 2.5


def dispersion_of(state: Labelling) -> float:
    """The largest factor over several lengths of block, or 1 unless it is clearly more."""
    cuts, skeleton = state.cuts, state.skeleton
    squares: list[list[Floats]] = [[] for _ in _BLOCKS]
    labels, is_change = cuts.labels, ~state.prior.opens_record[cuts.bounds]
    for source, own in cuts.by_source().items():
        state.pulse(0.0)
        touching = labels[np.append(own[is_change[own]] - 1, own[is_change[own + 1]] + 1)]
        if not len(touching):
            continue
        rival = int(np.bincount(touching).argmax())
        chances, rivals = (left_out_chances(skeleton, state.sources, s) for s in (source, rival))
        steps = np.log(chances / rivals)
        means = np.bincount(skeleton.node, chances * steps) / np.bincount(skeleton.node, chances)
        stretches = [skeleton.entry[cuts.bounds[at] : cuts.bounds[at + 1]] for at in own]
        steps = (steps - means[skeleton.node])[np.concatenate(stretches)]
        steps -= steps.mean()
        if (variance := steps.var()) > 1e-12:
            for length, kept in zip(_BLOCKS, squares, strict=True):
                if (count := len(steps) // length) > 1:
                    sums = steps[: count * length].reshape(count, length).sum(axis=1)
                    kept.append(sums**2 / (length * variance * (1 - length / len(steps))))
    scales = [np.concatenate(kept) for kept in squares if sum(map(len, kept)) >= _FEWEST_BLOCKS]
    errors = [max(each.std(), math.sqrt(2)) / math.sqrt(len(each)) for each in scales]
    if any(s.mean() > 1 + _STANDARD_ERRORS * e for s, e in zip(scales, errors, strict=True)):
        return max(float(each.mean()) for each in scales)
    return 1.0


def wary(prior: SegmentPrior, dispersion: float) -> SegmentPrior:
    """Charge more for each change, or drift would pass for many.

    The fourth power was tuned on genomes. Dividing all the evidence instead loses short islands.
    """
    return prior._replace(log_further=prior.log_further - 4 * math.log(dispersion))
