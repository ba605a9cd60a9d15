"""Exact predictions from a fit that learns nothing from what it scores."""

import math

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.casts import int64
from baytree._core.jit import bare_kernel
from baytree._core.progress import Report
from baytree.context.index.counts import counts_of, urn_mass
from baytree.context.index.nodes import ROOT
from baytree.context.prediction import sequential
from baytree.context.prediction.path import Path, find_path, new_path
from baytree.context.prediction.scores import UNKNOWN, in_threads, novelty
from baytree.context.prediction.sequential import EVERYWHERE, Learner, Outputs
from baytree.data.symbols import GAP


def predict_each(
    learner: Learner, text: Ints, report: Report, places: Ints = EVERYWHERE, **wanted: bool
) -> Outputs:
    """The outputs at `places` in a text that starts with a gap. A gap's surprise is 0."""
    m, depth, size = learner.index.n_symbols, learner.prior.depth, len(places) or len(text)
    outputs = sequential.new_outputs(size, m, **wanted)
    new = novelty(counts_of(learner.index, learner.counts, np.array([ROOT]))[2])

    def job(part: slice) -> None:
        path, law = new_path(depth), np.empty(m)
        _predict(learner, new, text, places, part.start, part.stop, path, law, outputs)

    in_threads(job, size, sequential.work_each(learner, outputs), report)
    return outputs


@bare_kernel
def _predict(
    learner: Learner,
    new: float,
    text: Ints,
    places: Ints,
    start: int,
    stop: int,
    path: Path,
    spare_law: Floats,
    outputs: Outputs,
) -> None:
    index, a = learner.index, learner.concentration
    for row in range(start, stop):
        position = int64(places[row]) if len(places) else row
        before = max(position, 1)  # The first gap has no context to read.
        length = find_path(index, learner.prior, learner.log_ratio, text, before, path)
        sequential.fall_back(learner, sequential.run_before(learner, text, before), path, length)
        if len(outputs.laws):
            law = spare_law if len(outputs.guesses) else outputs.laws[row]
            sequential.mix_laws(learner, path, length, law)
            if len(outputs.guesses):
                outputs.guesses[row] = sequential.most_probable(law)
        symbol, chance = int64(text[position]), 1.0 / index.n_symbols
        for step in range(length - 1, -1, -1):
            node = path.node[step]
            seen = sequential.count_at(learner, node, symbol) if symbol > GAP else 0
            own = (seen + a) / urn_mass(index, learner.counts, node, a)
            chance = path.stop[step] * own + path.go_on[step] * chance
        chance = chance * new if symbol == UNKNOWN else chance
        outputs.surprise[row] = 0.0 if symbol == GAP else -math.log(chance)
