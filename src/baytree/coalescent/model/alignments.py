"""Tables whose columns are the sites of aligned DNA or RNA.

A site shows too few changes to have a law of its own: under its own frequencies a constant site
could never change, and so would not count towards short branches. All sites share one law instead.
"""

from dataclasses import replace

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree.data.table import Table

_ALPHABETS = "ACGT", "ACGU", "acgt", "acgu"


def _bases(table: Table) -> str:
    """The four bases, if the table has at least three of them and nothing else."""
    if table.numeric.shape[1] or len(table.categories) < 2:
        return ""
    letters = set().union(*table.categories)
    return next((bases for bases in _ALPHABETS if len(letters) > 2 and letters <= set(bases)), "")


def with_all_bases(table: Table) -> Table:
    """The table, in which every site can hold any base if it is an alignment."""
    if not (bases := _bases(table)):
        return table
    whole = {own: tuple(dict.fromkeys([*own, *bases])) for own in set(table.categories)}
    return replace(table, categories=tuple(whole[own] for own in table.categories))


def is_alignment(table: Table) -> bool:
    """Whether each column has the same four bases."""
    return all(len(own) == 4 for own in table.categories) and bool(_bases(table))


def shared_law(table: Table, counts: Ints) -> Floats:
    """Each state's frequency over all sites, from its count at its own. No base is ruled out."""
    bases = np.unique(np.array(table.categories).ravel(), return_inverse=True)[1]
    totals = np.bincount(bases, counts) + 1
    return np.asarray(totals[bases] / totals.sum())
