"""Whether `cut()` finds the number of clusters, and whether `stability` foretells fresh samples.

The constants were set on other draws of these simulations, and on the tables that `labelled` does
not keep aside. The rules on necks, shells, bends and piles came after a look at those.
`HELD_OUT` had no part.
"""

import numpy as np

from baytree import coalescent
from baytree.coalescent.clusters.stability import best_overlaps
from benchmarks.harness import case
from verification import labelled

SIZES = 50, 120, 300, 1000


def _factors(rng, n_rows, n_columns, n_factors, draw="normal"):
    common = getattr(rng, draw)(size=(n_rows, n_factors)) @ rng.normal(size=(n_factors, n_columns))
    return common + rng.normal(size=common.shape)


def _with_gaps(rng, cells, share):
    return np.where(rng.random(cells.shape) < share, np.nan, cells)


def _mixed(rng, n_rows):
    import pandas as pd

    frame = pd.DataFrame(_factors(rng, n_rows, 4, 1))
    return frame.assign(sex=rng.choice(list("fm"), n_rows), site=rng.choice(list("abcde"), n_rows))


def _ring(rng, n_rows, radius=1.0, turns=1.0):
    angles = rng.uniform(0, 2 * np.pi * turns, n_rows)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + 0.06 * rng.normal(size=(n_rows, 2))


POPULATIONS = {
    "Gaussian, d = 1": lambda rng, n: rng.normal(size=(n, 1)),
    "Gaussian, d = 10": lambda rng, n: rng.normal(size=(n, 10)),
    "lognormal": lambda rng, n: rng.lognormal(size=(n, 3)),
    "correlated lognormal": lambda rng, n: np.exp(_factors(rng, n, 8, 2) / 2),
    "skewed factors": lambda rng, n: _factors(rng, n, 20, 2, "exponential"),
    "t, 2 degrees": lambda rng, n: rng.standard_t(2, (n, 4)),
    "multivariate t": lambda rng, n: _factors(rng, n, 6, 2) / np.sqrt(rng.chisquare(3, (n, 1))),
    "Poisson": lambda rng, n: rng.poisson([0.5, 1, 3], (n, 3)),
    "overdispersed counts": lambda rng, n: rng.poisson(np.exp(_factors(rng, n, 12, 1) / 2)),
    "ratings": lambda rng, n: np.clip(_factors(rng, n, 10, 2) / 1.5, -2, 2).round(),
    "uniform, d = 2": lambda rng, n: rng.random((n, 2)),
    "uniform, d = 6": lambda rng, n: rng.random((n, 6)),
    "correlated": lambda rng, n: rng.normal(size=(n, 5)) @ rng.normal(size=(5, 5)),
    "3 factors, d = 200": lambda rng, n: _factors(rng, n, 200, 3),
    "noise, d = 300": lambda rng, n: rng.normal(size=(n, 300)),
    "each row 3 times": lambda rng, n: rng.normal(size=(n // 3, 4)).repeat(3, axis=0),
    "resampled rows": lambda rng, n: rng.normal(size=(n // 3, 3))[rng.integers(n // 3, size=n)],
    "letters": lambda rng, n: rng.choice(list("abc"), (n, 8)),
    "numbers and categories": _mixed,
    "30% missing": lambda rng, n: _with_gaps(rng, _factors(rng, n, 6, 1), 0.3),
    "one arc": lambda rng, n: _ring(rng, n, turns=0.6),
    "mostly zeros": lambda rng, n: rng.lognormal(size=(n, 6)) * (rng.random((n, 6)) < 0.4),
}


def _placed(rng, sizes, n_columns, distance, draw=None):
    """Groups whose nearest two centres are this many of their deviations apart."""
    from scipy.spatial.distance import pdist

    options = rng.normal(size=(30, len(sizes), n_columns))
    centres = max(options, key=lambda each: pdist(each).min())
    groups = np.repeat(np.arange(len(sizes)), sizes)
    noise = (draw or rng.normal)(size=(len(groups), n_columns))
    return noise + centres[groups] * distance / pdist(centres).min(), groups


def _letters(rng, n_rows):
    groups = np.arange(n_rows) % 4
    codes = rng.integers(4, size=(4, 20))[groups]
    codes = np.where(rng.random(codes.shape) < 0.2, rng.integers(4, size=codes.shape), codes)
    return np.array(list("wxyz"))[codes], groups


def _moons(rng, n_rows):
    groups = np.arange(100 + n_rows) % 2
    arcs = _ring(rng, len(groups), turns=0.5)
    return np.where(groups[:, None], [1, 0.5] - arcs, arcs), groups


def _ball_in_shell(rng, n_rows):
    groups, points = np.arange(300 + n_rows) % 3 > 0, rng.normal(size=(300 + n_rows, 3))
    shell = 10 * points / np.linalg.norm(points, axis=1, keepdims=True)
    return np.where(groups[:, None], shell + 0.2 * rng.normal(size=shell.shape), points), groups


def _changed(change, cells, groups):
    return change(cells), groups


GROUPS = {
    "2 in d = 1": lambda rng, n: _placed(rng, [n // 2] * 2, 1, 8),
    "3 in d = 2": lambda rng, n: _placed(rng, [n // 3] * 3, 2, 7),
    "5 in d = 10": lambda rng, n: _placed(rng, [n // 5] * 5, 10, 8),
    "4 in d = 200": lambda rng, n: _placed(rng, [n // 4] * 4, 200, 15),
    "20 in d = 5": lambda rng, n: _placed(rng, [max(n // 20, 12)] * 20, 5, 10),
    "two of 10 rows": lambda rng, n: _placed(rng, [n, 10, 10], 3, 15),
    "unequal": lambda rng, n: _placed(rng, [n, n // 4, 12 + n // 20], 4, 10),
    "skewed": lambda rng, n: _placed(rng, [n // 3] * 3, 3, 14, rng.exponential),
    "heavy-tailed": lambda rng, n: _placed(
        rng, [n // 3] * 3, 3, 16, lambda size: rng.standard_t(3, size)
    ),
    "cubes": lambda rng, n: _placed(rng, [n // 4] * 4, 2, 2, rng.random),
    "sheared": lambda rng, n: _changed(
        lambda x: x @ rng.normal(size=(5, 5)), *_placed(rng, [n // 3] * 3, 5, 12)
    ),
    "idle columns": lambda rng, n: _changed(
        lambda x: np.c_[x, rng.normal(size=(len(x), 15))], *_placed(rng, [n // 3] * 3, 6, 12)
    ),
    "counts": lambda rng, n: _changed(
        lambda x: rng.poisson(np.exp(1 + x / 4)), *_placed(rng, [n // 3] * 3, 30, 20)
    ),
    "15% missing": lambda rng, n: _changed(
        lambda x: _with_gaps(rng, x, 0.15), *_placed(rng, [n // 4] * 4, 8, 12)
    ),
    "each row 3 times": lambda rng, n: tuple(
        each.repeat(3, axis=0) for each in _placed(rng, [max(n // 9, 12)] * 3, 3, 10)
    ),
    "letters": _letters,
    "moons": _moons,
    "rings": lambda rng, n: (
        np.r_[_ring(rng, 100 + n // 2), _ring(rng, 200 + n // 2, 2.0)],
        np.repeat([0, 1], [100 + n // 2, 200 + n // 2]),
    ),
    "a ball in a shell": _ball_in_shell,
}


def _counts_found(makers, n_draws, seed):
    """A row for each kind of table, and one for all, of how often the count is the true one."""
    right = {}
    for kind, (name, make) in enumerate(makers.items()):
        for n_rows in SIZES:
            for draw in range(n_draws):
                cells, groups = make(np.random.default_rng([seed, kind, n_rows, draw]), n_rows)
                found = coalescent.fit(cells).likely_counts[0]
                right.setdefault(name, []).append(found == len(set(groups)))
    for name, each in (right | {"All": np.concatenate([*right.values()])}).items():
        yield {"Tables": name, "True count": f"{sum(each)} of {len(each)}"}


@case
def one_population(n_draws=4):
    makers = {
        name: lambda rng, n, make=make: (make(rng, n), [0]) for name, make in POPULATIONS.items()
    }
    yield from _counts_found(makers, n_draws, 100)


@case
def separated_groups(n_draws=3):
    yield from _counts_found(GROUPS, n_draws, 101)


@case
def labelled_counts():
    """ARI of `cut()` over 3 seeds, and of HDBSCAN's defaults, with each noise row on its own."""
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score

    families = {"Shapes": labelled.SHAPES, "Real": labelled.REAL, "Further": labelled.FURTHER}
    for family, names in (families | {"Held out": labelled.HELD_OUT}).items():
        found = {}
        for name in names:
            sample = labelled.table(name)
            cuts = [sample.fit(rng=seed).cut() for seed in range(500, 503)]
            counts = [int(cut.max()) + 1 for cut in cuts]
            peer = HDBSCAN(copy=True).fit_predict(_standard_scores(sample.data))
            peer = np.where(peer < 0, -1 - np.arange(len(peer)), peer)
            *ours, theirs = (adjusted_rand_score(sample.classes, each) for each in (*cuts, peer))
            found[name] = np.mean(ours), theirs, np.ptp(counts) <= 1
            yield _scores(name + " (kept aside)" * (name in labelled.KEPT_ASIDE), [found[name]]) | {
                "Counts": f"{counts} for {len(set(sample.classes))}"
            }
        aside = [found[name] for name in names if name in labelled.KEPT_ASIDE]
        yield _scores(f"{family}, all", [*found.values()]) | {"Counts": ""}
        if aside:
            yield _scores(f"{family}, kept aside", aside) | {"Counts": ""}


def _standard_scores(data):
    import pandas as pd

    frame = pd.DataFrame(data)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    return pd.get_dummies(frame).to_numpy(float)


def _scores(title, rows):
    ours, theirs, steady = np.transpose(rows)
    return {
        "Tables": title,
        "cut()": f"{ours.mean():.3f}",
        "HDBSCAN": f"{theirs.mean():.3f}",
        "Seeds agree within one": f"{steady.sum():.0f} of {len(rows)}",
    }


def _pools(rng):
    """Populations of many rows, the rows in a sample of each, and the counts to cut."""
    yield "one round blob", rng.normal(size=(1200, 2)), 200, (2, 4)
    yield "one blob, d = 10", rng.normal(size=(1200, 10)), 200, (2, 4)
    yield "one long blob", _factors(rng, 1200, 6, 1), 200, (2, 4)
    yield "3 groups", _placed(rng, [400] * 3, 5, 8)[0], 200, (3, 5)
    yield "4 groups that overlap", _placed(rng, [300] * 4, 5, 3.5)[0], 200, (4,)
    yield "2 rare groups", _placed(rng, [1060, 70, 70], 3, 15)[0], 200, (3,)
    yield "letters", _letters(rng, 1200)[0], 200, (4, 6)
    for name, counts in {
        "digits": (4, 10),
        "statlog": (3, 7),
        "yeast": (3, 6),
        "vehicle": (2, 4),
        "olive": (3, 7),
        "Hawks": (3, 5),
        "penguins": (3,),
        "breast_cancer": (2, 4),
    }.items():
        data = labelled.table(name).data
        yield name, data, min(len(data) // 3, 250), counts


@case
def stability():
    """`stability` beside the same overlap with the trees of up to 5 samples that share no row.

    A cluster's members in a fresh sample are the rows that `place` puts in it.
    """
    import pandas as pd

    rng, every = np.random.default_rng(103), []
    for name, pool, n_rows, counts in _pools(rng):
        pool = pd.DataFrame(pool).sample(frac=1, random_state=1)
        own, *fresh = (pool[at : at + n_rows] for at in range(0, len(pool) - n_rows + 1, n_rows))
        tree = coalescent.fit(own)
        others = [(tree.place(rows), coalescent.fit(rows)) for rows in fresh[:5]]
        for k in counts:
            overlaps = [best_overlaps(placed.clusters(k), new.cut(k), k) for placed, new in others]
            every.append(np.array([tree.stability(k), np.mean(overlaps, axis=0)]))
            yield _foretold(f"{name}, cut into {k}", every[-1])
    both = np.hstack(every)
    bands = np.digitize(both[0], [0.5, 0.75, 0.9])
    for band, title in enumerate(["under 0.5", "0.5 to 0.75", "0.75 to 0.9", "over 0.9"]):
        yield _foretold(f"All with stability {title}", both[:, bands == band])
    yield {"Correlation": f"{np.corrcoef(both)[0, 1]:.2f}"}


def _foretold(title, both):
    said, found = (f"{mean:.2f}" for mean in both.mean(axis=1))
    return {"Cut": title, "Clusters": both.shape[1], "Stability": said, "Fresh samples": found}
