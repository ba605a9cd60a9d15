"""Identical rows, which are joined before any search so that their ties cost nothing."""

import numpy as np

from baytree._core.arrays import Floats, Ints


def join_duplicates(numeric: Floats, codes: Ints) -> Ints:
    """The children of merges that make a balanced subtree of each set of identical rows."""
    n_rows = len(numeric)
    nodes, groups = _grouped_rows(numeric, codes)
    merges = [np.empty((0, 2), np.int64)]
    next_node = n_rows
    while True:
        rank = np.arange(len(groups)) - np.searchsorted(groups, groups)
        seconds = np.flatnonzero(rank % 2)
        if not len(seconds):
            return np.concatenate(merges)
        merges.append(np.sort(np.column_stack([nodes[seconds - 1], nodes[seconds]]), axis=1))
        nodes[seconds - 1] = next_node + np.arange(len(seconds))
        next_node += len(seconds)
        nodes, groups = np.delete(nodes, seconds), np.delete(groups, seconds)


def _grouped_rows(numeric: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """Rows that have a twin, and the first row of each one's group, in rising order."""
    # Adding zero turns -0.0 into 0.0, and infinity stands in for every kind of NaN.
    bits = np.where(np.isnan(numeric), np.inf, numeric + 0.0).view(np.uint64)
    cells = np.hstack([bits ^ (bits >> np.uint64(32)), codes.astype(np.uint64)])
    mixers = np.cumprod(np.full(cells.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    hashes = cells @ mixers
    order = np.argsort(hashes)
    same = np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]])
    same = same[(cells[order[same]] == cells[order[same + 1]]).all(axis=1)]
    follows = np.zeros(len(order) + 1, np.bool_)
    follows[same + 1] = True
    starts = np.flatnonzero(~follows[:-1] & follows[1:])
    members = np.flatnonzero(follows[:-1] | follows[1:])
    if not len(members):
        return members, members
    # Groups go in order of their first rows, which no change of units alters.
    firsts = np.minimum.reduceat(order[members], np.searchsorted(members, starts))
    groups = firsts[np.cumsum(~follows[members]) - 1]
    in_order = np.lexsort((order[members], groups))
    return order[members][in_order], groups[in_order]
