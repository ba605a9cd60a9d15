"""Long checks of the samplers: calibration, and the toy Brownian study of Teh, Daumé and Roy."""

import numpy as np

from baytree import coalescent
from benchmarks.harness import case

BINS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0001]
MODELS = {  # The model, its columns and the number of tables
    "Brownian, 5 columns": (coalescent.Brownian(noise=0.01), 5, 400),
    "Brownian, 30 columns, learned": (coalescent.Brownian(noise=0.05), 30, 30),
    "Mutation, 40 columns": (coalescent.Mutation(2.0, dict.fromkeys("ACGT", 0.25), 0.01), 40, 40),
}


def clades(tree):
    n_rows = len(tree) + 1
    sets = [frozenset([row]) for row in range(n_rows)]
    for left, right in tree[:, :2].astype(int):
        sets.append(sets[left] | sets[right])
    return sets[n_rows:-1]


@case
def calibration(n_rows=50, models=MODELS):
    """How often the consensus's clades are true, on tables simulated from the model."""
    for name, (model, n_columns, n_tables) in models.items():
        supports, truths, covered = [], [], []
        for seed in range(n_tables):
            rng = np.random.default_rng([1, seed])
            truth = coalescent.draw_tree(n_rows, rng=rng)
            data = coalescent.simulate(truth, model, n_columns=n_columns, rng=rng)
            given = None if name.endswith("learned") else model
            tree = coalescent.sample(data, model=given, n_particles=400, rng=rng).consensus()
            if tree.support is None:  # The chains did not mix, so nothing is claimed.
                continue
            supports += tree.support[:-1].tolist()
            truths += map(set(clades(truth)).__contains__, clades(tree.linkage))
            covered.append(tree.intervals[-1, 0] <= truth[-1, 2] <= tree.intervals[-1, 1])
        supports, truths = np.array(supports), np.array(truths)
        bins = np.digitize(supports, BINS)
        for index in np.unique(bins):
            band = f"support {BINS[index - 1]:.2f} to {BINS[index]:.2f}"
            yield claimed(name, band, supports[bins == index], truths[bins == index])
        yield claimed(
            name, "90% interval of the root", np.full(len(covered), 0.9), np.array(covered)
        )


def claimed(model, claim, chances, truths):
    error = np.sqrt((chances * (1 - chances)).sum()) / len(chances)
    return {
        "Model": model,
        "Claim": claim,
        "Count": len(chances),
        "Claimed": f"{chances.mean():.3f}",
        "True": f"{truths.mean():.3f} ± {error:.3f}",
        "Within 3 s.e.": "yes" if abs(truths.mean() - chances.mean()) <= 3 * error else "**no**",
    }


@case
def toy_brownian(n_tables=100):
    """The mean log density of a held-out leaf under MCMC, and each method's paired gain on it."""
    model = coalescent.Brownian()
    settings = [(n_columns, 16, 30) for n_columns in (2, 4, 8, 16)]
    settings += [(4, n_rows, 30) for n_rows in (4, 8, 32)]
    settings += [(4, 16, n_particles) for n_particles in (3, 10, 100)]
    for n_columns, n_rows, n_particles in settings:
        scores = {}
        for seed in range(n_tables):
            rng = np.random.default_rng([2, seed])
            truth = coalescent.draw_tree(n_rows + 1, rng=rng)
            cells = coalescent.simulate(truth, model, n_columns=n_columns, rng=rng)
            data, held_out = cells[:-1], cells[-1:]
            for method in "mcmc", "priorprior", "priorpost", "postpost":
                size = 40 if method == "mcmc" else n_particles
                post = coalescent.sample(
                    data, method=method, model=model, n_particles=size, rng=rng
                )
                scores.setdefault(method, []).append(post.log_density(held_out)[0])
            for method in "rate1", "maxprob", "minduration":
                tree = coalescent.fit(data, method=method, model=model)
                scores.setdefault(method, []).append(tree.place(held_out).log_density[0])
        reference = np.array(scores.pop("mcmc"))
        cells = {"d": n_columns, "n": n_rows, "Particles": n_particles}
        cells["MCMC"] = f"{reference.mean():.2f}"
        for method, found in scores.items():
            gains = found - reference
            cells[method] = f"{gains.mean():+.2f} ± {gains.std(ddof=1) / np.sqrt(n_tables):.2f}"
        yield cells
