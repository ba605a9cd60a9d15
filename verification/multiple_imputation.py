"""Rubin's intervals for a regression slope, on simulations from outside the model."""

import numpy as np

from baytree import coalescent
from benchmarks.harness import case

N_ROWS, N_DRAWS, N_TABLES = 200, 10, 100


def table(kind, rng, n=N_ROWS):
    """Columns y, x and z, where y = x + z + noise."""
    z, own, noise = rng.normal(size=(3, n))
    x = 0.5 * z + own
    if kind == "skewed x":
        x = np.exp(0.7 * x)
    elif kind == "0/1 x":
        x = (x > 0.3) * 1.0
    elif kind == "count x":
        x = rng.poisson(np.exp(0.5 * x)) * 1.0
    elif kind == "two groups":
        x, z = np.array([x, z]) + 4 * (rng.random(n) < 0.4)
    elif kind == "heavy-tailed noise":
        noise = rng.standard_t(4, n)
    return np.column_stack([x + z + noise, x, z])


def hide(data, pattern, rng):
    """About 30% of x where y is high, or of y where x is high, or 20% of all cells at random."""
    if pattern == "all, at random":
        return np.where(rng.random(data.shape) < 0.2, np.nan, data)
    hidden, cause = (1, 0) if pattern == "x, by y" else (0, 1)
    ranks = (data[:, cause] + 1e-9 * rng.random(len(data))).argsort().argsort() / len(data)
    gappy = data.copy()
    gappy[rng.random(len(data)) < 0.05 + 0.5 * ranks, hidden] = np.nan
    return gappy


def slope(data):
    """Of y on x given z, by least squares, and its variance."""
    design = np.column_stack([data[:, 1:], np.ones(len(data))])
    slopes, (squares,), *_ = np.linalg.lstsq(design, data[:, 0])
    return slopes[0], squares / (len(data) - 3) * np.linalg.inv(design.T @ design)[0, 0]


def pooled(tables):
    """Rubin's estimate, and half the width of its 95% interval by Barnard and Rubin's degrees."""
    from scipy import stats

    slopes, variances = np.transpose([slope(each) for each in tables])
    between = (1 + 1 / len(tables)) * slopes.var(ddof=1)
    total, complete = variances.mean() + between, len(tables[0]) - 3
    lost = between / total
    observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
    degrees = 1 / (lost**2 / (len(tables) - 1) + 1 / observed)
    return slopes.mean(), stats.t.ppf(0.975, degrees) * np.sqrt(total)


def by_tree(data, rng):
    return coalescent.fit(data).impute(draws=N_DRAWS, rng=rng)


def by_chained_equations(data, rng):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return [
        IterativeImputer(sample_posterior=True, max_iter=5, random_state=seed).fit_transform(data)
        for seed in rng.integers(2**31, size=N_DRAWS)
    ]


def scores(impute, kind, pattern, seeds):
    """Coverage of the true slope, which is 1, the mean error, and the mean half width."""
    found = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        found.append(pooled(impute(hide(table(kind, rng), pattern, rng), rng)))
    slopes, reaches = np.transpose(found)
    return np.mean(np.abs(slopes - 1) <= reaches), slopes.mean() - 1, reaches.mean()


DESIGNS = [
    ("Gaussian", "x, by y"),
    ("Gaussian", "all, at random"),
    ("skewed x", "x, by y"),
    ("skewed x", "y, by x"),
    ("0/1 x", "x, by y"),
    ("count x", "all, at random"),
    ("two groups", "x, by y"),
    ("heavy-tailed noise", "x, by y"),
]


@case
def rubin_coverage():
    """95% intervals from 10 imputations of 200 rows. Coverage has a standard error of 0.022."""
    seeds = range(1000, 1000 + N_TABLES)
    for kind, pattern in DESIGNS:
        row = {"Table": kind, "Missing": pattern}
        for name, impute in ("baytree", by_tree), ("IterativeImputer", by_chained_equations):
            covers, bias, reach = scores(impute, kind, pattern, seeds)
            row[f"{name}: covers, bias, half width"] = f"{covers:.3f}, {bias:+.3f}, {reach:.3f}"
        yield row
