"""The sampler against BEAST 2, on a posterior that both can express.

It is Jukes-Cantor with a strict clock and a constant population. BEAST has BEAUti's default
operators and BEAGLE, and starts at the true tree. Its runs take minutes, so their logs are kept in
the temporary folder.
"""

import hashlib
import resource
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from baytree import coalescent
from baytree._core.convergence import effective_size
from baytree.data.newick import to_newick
from benchmarks.harness import SkipCase, case

RATE, N_SITES = 0.2, 1000
MODEL = coalescent.Mutation(RATE, "uniform")
STEPS = {50: 600_000, 200: 1_200_000}
TRACES = "log_likelihood", "height", "length"

_OPERATORS = [
    ("EpochFlexOperator", 2, 'scaleFactor="0.1"'),
    ("EpochFlexOperator", 2, 'scaleFactor="0.1" fromOldestTipOnly="false"'),
    ("TreeStretchOperator", 2, 'scaleFactor="0.01"'),
    ("kernel.BactrianScaleOperator", 3, 'scaleFactor="0.1" rootOnly="true"'),
    ("kernel.BactrianNodeOperator", 30, ""),
    ("kernel.BactrianSubtreeSlide", 15, 'size="1.0"'),
    ("Exchange", 15, 'isNarrow="true"'),
    ("Exchange", 3, 'isNarrow="false"'),
    ("WilsonBalding", 3, ""),
]
_XML = """<beast version="2.7" namespace="beast.base.inference:beast.base.evolution">
<data id="data" spec="alignment.Alignment">{sequences}</data>
<run spec="MCMC" chainLength="{steps}">
<state><stateNode id="tree" spec="tree.TreeParser" taxa="@data" IsLabelledNewick="true"
  newick="{newick}"/></state>
<distribution spec="CompoundDistribution">
  <distribution spec="tree.coalescent.Coalescent">
    <populationModel spec="tree.coalescent.ConstantPopulation" popSize="1.0"/>
    <treeIntervals spec="tree.TreeIntervals" tree="@tree"/>
  </distribution>
  <distribution id="likelihood" spec="likelihood.TreeLikelihood" data="@data" tree="@tree">
    <siteModel spec="sitemodel.SiteModel">
      <substModel spec="substitutionmodel.JukesCantor"/>
    </siteModel>
    <branchRateModel spec="branchratemodel.StrictClockModel" clock.rate="{clock}"/>
  </distribution>
</distribution>
{operators}
<logger fileName="trace.log" logEvery="200">
  <log idref="likelihood"/><log spec="tree.TreeStatLogger" tree="@tree"/>
</logger>
</run></beast>"""


def alignment(n_rows):
    """A true tree, and sequences that evolved down it."""
    truth = coalescent.draw_tree(n_rows, rng=n_rows)
    model = coalescent.Mutation(RATE, dict.fromkeys("ACGT", 0.25))
    return truth, coalescent.simulate(truth, model, n_columns=N_SITES, rng=n_rows)


def beast(n_rows):
    """BEAST's (1, draws, 3) `TRACES` after a tenth is discarded, and its CPU seconds."""
    truth, letters = alignment(n_rows)
    xml = _XML.format(
        sequences="".join(
            f'<sequence taxon="s{row}" value="{"".join(cells)}"/>'
            for row, cells in enumerate(letters)
        ),
        steps=STEPS[n_rows],
        newick=to_newick(truth, [f"s{row}" for row in range(n_rows)]),
        clock=0.75 * RATE,  # A quarter of the draws of a new base change nothing.
        operators="\n".join(
            f'<operator spec="operator.{name}" tree="@tree" weight="{weight}" {options}/>'
            for name, weight, options in _OPERATORS
        ),
    )
    folder = Path(tempfile.gettempdir(), f"beast-{hashlib.sha256(xml.encode()).hexdigest()[:12]}")
    if not (folder / "seconds").exists():
        if not shutil.which("beast2-mcmc"):
            raise SkipCase("beast2-mcmc is not installed")
        folder.mkdir(exist_ok=True)
        (folder / "run.xml").write_text(xml, "utf-8")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["beast2-mcmc", "-seed", "1", "-overwrite", "-beagle_SSE", "run.xml"]
        with (folder / "output").open("wb") as output:
            subprocess.run(command, cwd=folder, stdout=output, stderr=output, check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        (folder / "seconds").write_text(str(seconds), "utf-8")
    draws = np.loadtxt(folder / "trace.log", comments=("#", "Sample"), encoding="utf-8")
    return draws[None, len(draws) // 10 :, 1:4], float((folder / "seconds").read_text("utf-8"))


def ours(n_rows, **options):
    """The same of `sample`, whose time includes reading, starting and warming up."""
    letters = alignment(n_rows)[1]
    coalescent.sample(letters[:40, :50], model=MODEL, n_particles=8)
    started = time.process_time()
    post = coalescent.sample(letters, model=MODEL, **options)
    seconds = time.process_time() - started
    return np.stack([post.traces[name] for name in TRACES], axis=-1), seconds


@case
def effective_draws():
    """The least effective size of the likelihood, the height and the length, a CPU second."""
    for n_rows in STEPS:
        cells, speeds = {"Sequences": n_rows}, []
        for name, (draws, seconds) in {"BEAST 2": beast(n_rows), "baytree": ours(n_rows)}.items():
            size = effective_size(draws).min()
            speeds.append(size / seconds)
            cells[name] = f"{speeds[-1]:.3g} ({size:.0f} in {seconds:.1f} s)"
        yield cells | {"Ratio": f"{speeds[1] / speeds[0]:.1f}x"}
