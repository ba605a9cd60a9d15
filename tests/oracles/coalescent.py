"""Slow, obvious twins of the coalescent kernels. They share no code with them."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm, null_space
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal


def branches(linkage):
    """Each node's parent (-1 at the root) and height."""
    n = len(linkage) + 1
    parents, heights = np.full(2 * n - 1, -1), np.append(np.zeros(n), linkage[:, 2])
    for step, pair in enumerate(linkage[:, :2].astype(int)):
        parents[pair] = n + step
    return parents, heights


def leaf_sets(linkage):
    sets = [frozenset([leaf]) for leaf in range(len(linkage) + 1)]
    for left, right in np.asarray(linkage)[:, :2].astype(int):
        sets.append(sets[left] | sets[right])
    return sets


def shared_time(linkage, noise):
    """For all pairs of nodes, the time from the root that their paths share."""
    parents, heights = branches(linkage)
    sets = leaf_sets(linkage)
    lengths = np.where(parents < 0, 0, heights[parents] - heights)
    lengths[: len(linkage) + 1] += noise
    below = np.array([[inner <= outer for outer in sets] for inner in sets], float)
    return below * lengths @ below.T


def gaussian_log_likelihood(linkage, data, covariance, noise):
    """The density of the observed cells, with each column's level integrated out."""
    n, d = data.shape
    seen = ~np.isnan(data).ravel()
    joint = np.kron(shared_time(linkage, noise)[:n, :n], covariance)[np.ix_(seen, seen)]
    levels = np.tile(np.eye(d), (n, 1))[seen]
    contrasts = null_space(levels.T)
    density = multivariate_normal(cov=contrasts.T @ joint @ contrasts)
    counts = levels.sum(axis=0)
    return density.logpdf(contrasts.T @ data.ravel()[seen]) - np.log(counts[counts > 0]).sum() / 2


def gaussian_posterior(linkage, data, covariance, noise):
    """Mean and variance of every cell of every node, by kriging with an unknown level."""
    n, d = data.shape
    joint = np.kron(shared_time(linkage, noise), covariance)
    levels = np.tile(np.eye(d), (2 * n - 1, 1))
    seen = np.flatnonzero(~np.isnan(data).ravel())
    system = np.block(
        [[joint[np.ix_(seen, seen)], levels[seen]], [levels[seen].T, np.zeros((d, d))]]
    )
    targets = np.vstack([joint[seen], levels.T])
    weights = np.linalg.solve(system, targets)
    means = data.ravel()[seen] @ weights[:-d]
    variances = np.diag(joint) - (weights * targets).sum(axis=0)
    return means.reshape(-1, d), variances.reshape(-1, d)


def pruning_likelihood(linkage, column, rate, equilibrium, noise, clamp=None):
    """One categorical column (-1 for a gap), by matrix exponentials. `clamp` is (node, state)."""
    n, size = len(column), len(equilibrium)
    generator = rate * (np.tile(equilibrium, (size, 1)) - np.eye(size))
    parents, heights = branches(linkage)
    partial = np.ones((2 * n - 1, size))
    partial[:n][column >= 0] = np.eye(size)[column[column >= 0]]
    if clamp:
        partial[clamp[0]] *= np.eye(size)[clamp[1]]
    for node, parent in enumerate(parents[:-1]):
        time = heights[parent] - heights[node] + noise * (node < n)
        partial[parent] *= expm(generator * time) @ partial[node]
    return partial[-1] @ equilibrium


@dataclass
class Lineage:
    node: int
    height: float
    means: np.ndarray
    variances: np.ndarray
    partials: list


class Greedy:
    """The greedy methods with no cache: every pair's best height, at every step."""

    def __init__(self, numeric, codes, *, variances, rates, equilibria, noise, weights=None):
        self.rates, self.equilibria = rates, equilibria
        self.weights = np.ones(len(variances) + len(rates)) if weights is None else weights
        self.leaves = []
        for row, (numbers, categories) in enumerate(zip(numeric, codes, strict=True)):
            partials = [
                self._carry(
                    np.eye(len(q))[code] / q[code] if code >= 0 else np.ones(len(q)), rate, noise
                )
                for code, rate, q in zip(categories, rates, equilibria, strict=True)
            ]
            spread = np.where(np.isnan(numbers), np.inf, noise)
            means = np.nan_to_num(numbers / np.sqrt(variances))
            self.leaves.append(Lineage(row, 0.0, means, spread, partials))

    @staticmethod
    def _carry(partial, rate, time):
        kept = np.exp(-rate * np.asarray(time))[..., None]
        return kept * partial + 1 - kept

    def _products(self, left, right, heights):
        for one, other, rate in zip(left.partials, right.partials, self.rates, strict=True):
            one = self._carry(one, rate, heights - left.height)
            yield one * self._carry(other, rate, heights - right.height)

    def log_z(self, left, right, heights):
        heights = np.atleast_1d(heights)
        spread = (
            left.variances + right.variances + (2 * heights - left.height - right.height)[:, None]
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            numeric = -((left.means - right.means) ** 2 / spread + np.log(2 * np.pi * spread)) / 2
            products = zip(self._products(left, right, heights), self.equilibria, strict=True)
            categorical = [np.log(product @ q) for product, q in products]
            logs = np.column_stack([np.where(np.isinf(spread), 0, numeric), *categorical])
            total = logs[:, self.weights > 0] @ self.weights[self.weights > 0]
        return np.where(np.isnan(total), -np.inf, total)

    def best(self, left, right, merge_rate, lowest=0.0):
        """The best height and its objective, by a fine grid and then a local search."""
        floor = max(left.height, right.height)

        def objective(heights):
            return self.log_z(left, right, heights) - merge_rate * heights

        grid = max(floor, lowest) + np.append(0, np.geomspace(1e-8, 100, 300))
        values = objective(grid)
        top = values.argmax()
        if top == 0:
            return grid[0], values[0]
        found = minimize_scalar(
            lambda height: -objective(height)[0],
            bounds=grid[[top - 1, top + 1]],
            options={"xatol": 1e-11},
        )
        return found.x, -found.fun

    def merged(self, left, right, node, height):
        with np.errstate(divide="ignore", invalid="ignore"):
            one = np.minimum(1 / (left.variances + height - left.height), 1e200)
            other = np.minimum(1 / (right.variances + height - right.height), 1e200)
            means = np.nan_to_num((one * left.means + other * right.means) / (one + other))
            products = zip(self._products(left, right, height), self.equilibria, strict=True)
            partials = [product / (product @ q) for product, q in products]
            return Lineage(node, height, means, 1 / (one + other), partials)

    def check(self, children, heights, method, n_twins=0):
        """Assert that each merge after the twins' is one that the method could make, ties apart."""
        alive, now, known = dict(enumerate(self.leaves)), 0.0, {}
        for step, (chosen, height) in enumerate(zip(children, heights, strict=True)):
            rate = 1 if method == "rate1" else len(alive) * (len(alive) - 1) / 2
            lowest = now if method == "maxprob" else 0.0
            options = {}
            for pair in itertools.combinations(alive, 2):
                if (pair, rate) not in known:
                    known[pair, rate] = self.best(*map(alive.get, pair), rate, lowest)
                at, value = known[pair, rate]
                options[pair] = max(at, now), -value if method == "maxprob" else max(at, now)
            at, cost = options[tuple(sorted(chosen))]
            least = min(cost for _, cost in options.values())
            if step >= n_twins:
                np.testing.assert_allclose(height, at, rtol=1e-5, atol=1e-7)
                np.testing.assert_allclose(cost, least, rtol=1e-6, atol=1e-7)
            node, now = len(self.leaves) + step, height
            alive[node] = self.merged(*map(alive.pop, chosen), node, height)


def brownian_rate1(points, noise):
    """All-pairs Rate1 in closed form, quick enough for some hundreds of complete rows."""
    n, d = points.shape
    nodes, heights, variances = np.arange(n), np.zeros(n), np.full(n, float(noise))
    squared = ((points[:, None] - points) ** 2).sum(axis=2)
    points, merges, now = points.copy(), [], 0.0
    for step in range(n - 1):
        slack = variances - heights
        best = (2 * squared / (np.sqrt(d * d + 4 * squared) + d) - slack - slack[:, None]) / 2
        np.fill_diagonal(best, np.inf)
        i, j = divmod(best.argmin(), len(nodes))
        now = max(now, best[i, j])
        merges.append([*sorted(nodes[[i, j]]), now])
        a, b = slack[i] + now, slack[j] + now
        points[i] = (b * points[i] + a * points[j]) / (a + b)
        nodes[i], heights[i], variances[i] = n + step, now, a * b / (a + b)
        squared[i] = squared[:, i] = ((points - points[i]) ** 2).sum(axis=1)
        keep = np.arange(len(nodes)) != j
        nodes, heights, variances, points = (
            nodes[keep],
            heights[keep],
            variances[keep],
            points[keep],
        )
        squared = squared[keep][:, keep]
    return np.array(merges)


def scores(linkage, classes):
    """Purity, subtree and leave-one-out, from their definitions."""
    sets, classes = leaf_sets(linkage), np.asarray(classes)
    n = len(classes)
    purities, credits = [], []
    for leaf in range(n):
        kin = [other for other in range(n) if other != leaf and classes[other] == classes[leaf]]
        smallest = [next(s for s in sets if {leaf, other} <= s) for other in kin]
        if kin:
            purities.append(np.mean([np.mean(classes[list(s)] == classes[leaf]) for s in smallest]))
        sibling = next(s for s in sets[n:] if leaf in s) - {leaf}
        names, counts = np.unique(classes[list(sibling)], return_counts=True)
        credits.append(np.mean(names[counts == counts.max()] == classes[leaf]))
    pure = sum(len(set(classes[list(s)])) == 1 for s in sets[n:])
    return np.mean(purities), pure / (n - len(set(classes))), np.mean(credits)
