"""Whether support holds outside the model, and whether the chains converge on real tables."""

import time

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage

from baytree import coalescent
from benchmarks import beast
from benchmarks.harness import case
from verification.labelled import table
from verification.posterior import clades


def sure_clades(tree):
    """None are sure if the chains did not mix."""
    if tree.support is None:
        return set()
    return {
        clade
        for clade, sure in zip(clades(tree.linkage), tree.support >= 0.9, strict=False)
        if sure
    }


def by_posterior(cells, rng):
    """The clades of one tree, and those with support of 0.9."""
    tree = coalescent.sample(cells, rng=rng).consensus()
    return set(clades(tree.linkage)), sure_clades(tree)


def by_bootstrap(cells, rng, n_resamples=200):
    """The same for average link on correlation, with columns resampled, as in pvclust."""
    cells = (cells - cells.mean(axis=0)) / cells.std(axis=0)

    def found(columns):
        return set(clades(linkage(cells[:, columns], "average", "correlation")))

    n_columns = cells.shape[1]
    again = [found(rng.integers(n_columns, size=n_columns)) for _ in range(n_resamples)]
    own = found(np.arange(n_columns))
    return own, {clade for clade in own if np.mean([clade in each for each in again]) >= 0.9}


@case
def recurring(names=("khan", "tissue_gene_expression", "NCI60"), n_sets=4):
    """How often a clade with support of 0.9 from 100 genes is in the tree from 100 others."""
    for name in names:
        rng, genes = np.random.default_rng(0), np.asarray(table(name).data, float)
        genes = genes[rng.permutation(len(genes))[:90]]
        sets = rng.permutation(genes.shape[1])[: 100 * n_sets].reshape(n_sets, 100)
        cells = {"Table": name}
        for method, find in {"Posterior": by_posterior, "Bootstrap": by_bootstrap}.items():
            found = [find(genes[:, columns], rng) for columns in sets]
            recurs = [
                clade in other[0]
                for one in found
                for other in found
                if other is not one
                for clade in one[1]
            ]
            cells[method] = f"{np.mean(recurs):.0%} of {len(recurs) / (n_sets**2 - n_sets):.1f}"
        yield cells


@case
def one_population(n_tables=3):
    """Clades with support of 0.9 among 50 rows of one Gaussian with 100 columns."""
    for n_factors in 0, 3, 10:
        counts, worths = [], []
        for seed in range(n_tables):
            rng = np.random.default_rng([3, seed])
            common = rng.normal(size=(50, n_factors)) @ rng.normal(size=(n_factors, 100))
            post = coalescent.sample(common + rng.normal(size=common.shape))
            counts.append(len(sure_clades(post.consensus())))
            worths.append(round(post.independent_columns))
        yield {"Factors": n_factors, "Sure clades": counts, "Independent columns": worths}


REAL = [
    *("penguins", "zoo", "glass", "ionosphere", "ecoli", "dermatology", "heart-statlog"),
    *("thy", "vehicle", "yeast", "pbmc_pca", "breast_cancer", "olive"),
    *("khan", "leaf", "statlog"),
]


@case
def convergence(names=REAL):
    """Default runs on up to 500 rows."""
    for name in names:
        frame = pd.DataFrame(table(name).data)
        started = time.process_time()
        post = coalescent.sample(frame.sample(min(len(frame), 500), random_state=0))
        yield {
            "Table": name,
            "Rows": len(post.labels),
            "Columns": f"{post.modelled.n_columns}, worth {post.independent_columns:.1f}",
            "Draws": f"{post.spent_draws:,}",
            "CPU s": f"{time.process_time() - started:.0f}",
            "ESS": f"{post.ess:.0f}",
            "R-hat": f"{post.rhat:.2f}",
            "Converged": "yes" if post.converged else "**no**",
        }


@case
def agreement_with_beast():
    """Posterior means, with their Monte Carlo errors."""
    for n_rows in beast.STEPS:
        runs = beast.beast(n_rows)[0], beast.ours(n_rows, n_particles=2000)[0]
        means = np.array([draws.mean(axis=(0, 1)) for draws in runs])
        errors = np.array([d.std(axis=(0, 1)) / np.sqrt(beast.effective_size(d)) for d in runs])
        for name, mean, error in zip(beast.TRACES, means.T, errors.T, strict=True):
            yield {
                "Sequences": n_rows,
                "Mean of": name,
                "BEAST 2": f"{mean[0]:.3f} ± {error[0]:.3f}",
                "baytree": f"{mean[1]:.3f} ± {error[1]:.3f}",
                "Within 3 s.e.": "yes" if np.ptp(mean) <= 3 * np.hypot(*error) else "**no**",
            }
