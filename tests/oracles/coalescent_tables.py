"""Small random tables with a known model, for the coalescent tests."""

from dataclasses import dataclass

import numpy as np

from baytree import coalescent
from baytree.data.table import Table
from tests.oracles.coalescent import Greedy, gaussian_log_likelihood, pruning_likelihood

KINDS = {
    "numeric": {"n_numeric": 3},
    "numeric with gaps": {"n_numeric": 4, "gaps": 0.3},
    "one column with gaps": {"n_numeric": 1, "gaps": 0.2},
    "categorical": {"n_categorical": 8, "one_rate": True},
    "categorical with gaps": {"n_categorical": 8, "gaps": 0.4, "one_rate": True},
    "unequal rates": {"n_categorical": 6, "gaps": 0.1},
    "mixed": {"n_numeric": 2, "n_categorical": 4},
    "mixed with gaps": {"n_numeric": 2, "n_categorical": 4, "gaps": 0.3},
}


def make_table(numeric, codes, sizes):
    columns = {f"x{j}": "numeric" for j in range(numeric.shape[1])}
    columns |= {f"c{j}": "categorical" for j in range(codes.shape[1])}
    categories = tuple(tuple(range(size)) for size in sizes)
    return Table(numeric, codes.astype(np.int32), categories, columns, tuple(range(len(codes))))


@dataclass
class Example:
    table: Table
    variances: np.ndarray
    rates: np.ndarray
    equilibria: list
    noise: float

    @property
    def model(self):
        halves = [coalescent.Brownian(self.variances, self.noise)] if len(self.variances) else []
        if len(self.rates):
            halves.append(coalescent.Mutation(self.rates, self.equilibria, self.noise))
        return halves

    def fit(self, method="rate1"):
        return coalescent.fit(self.table, method=method, model=self.model)

    def greedy(self, weights=None):
        parameters = {name: value for name, value in vars(self).items() if name != "table"}
        return Greedy(self.table.numeric, self.table.codes, **parameters, weights=weights)

    def log_likelihood(self, linkage, table=None):
        table = self.table if table is None else table
        columns = zip(table.codes.T, self.rates, self.equilibria, strict=True)
        total = sum(np.log(pruning_likelihood(linkage, *column, self.noise)) for column in columns)
        if len(self.variances):
            covariance = np.diag(self.variances)
            total += gaussian_log_likelihood(linkage, table.numeric, covariance, self.noise)
        return total


def example(seed, n_rows, *, n_numeric=0, n_categorical=0, gaps=0.0, one_rate=False, noise=0.0):
    rng = np.random.default_rng(seed)
    numeric = rng.normal(size=(n_rows, n_numeric)) + 3 * rng.integers(2, size=(n_rows, 1))
    sizes = rng.integers(2, 5, n_categorical)
    codes = rng.integers(sizes, size=(n_rows, n_categorical))
    numeric[2:][rng.random((n_rows - 2, n_numeric)) < gaps] = np.nan
    codes[rng.random(codes.shape) < gaps] = -1
    rates = np.full(n_categorical, 0.7) if one_rate else np.exp(rng.normal(0, 1.5, n_categorical))
    equilibria = [rng.dirichlet(np.full(size, 3.0)) for size in sizes]
    variances = np.exp(rng.normal(size=n_numeric))
    return Example(make_table(numeric, codes, sizes), variances, rates, equilibria, noise)
