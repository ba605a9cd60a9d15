"""The entropy rate of a variable-length Markov chain, from its stationary law.

A leaf and the next symbol need not determine the next leaf. They do once the tree is closed:
whenever it splits a context, it must also split that context without its most recent symbol. The
leaves of the closed tree are the states of a small, sparse, first-order chain.
"""

import numpy as np

from baytree._core.arrays import Floats, Ints
from baytree._core.errors import InputError
from baytree._core.jit import bare_kernel
from baytree._core.limits import check_limit
from baytree.context.entropy.stationary import Flows, stationary_law

MAX_TRANSITIONS = 1 << 24

_WORTH_PRUNING = 16
_RARITY = 1e-5


def entropy_rate(branches: Ints, laws: Floats, tolerance: float = 1e-12) -> float:
    """`branches` lists the children of each split, shallowest first: splits, or ~leaves."""
    entropies = -np.einsum("ij,ij->i", laws, np.log(laws + (laws == 0)))
    if len(branches) > _WORTH_PRUNING and laws.all():
        branches = _without_rare_splits(branches, laws, tolerance * _RARITY)
    if not len(branches):
        return float(entropies[0]) + 0.0
    leaf, following = _states(branches)
    start = np.arange(0, following.size + 1, laws.shape[1], dtype=np.int32)
    flows = Flows(start, following.ravel(), laws.take(leaf, axis=0).ravel())
    if not laws.all():
        kept, flows = _recurrent(flows)
        leaf = leaf[kept]
    return float((stationary_law(flows, tolerance) * entropies[leaf]).sum()) + 0.0


def _check_transitions(n_states: int, n_symbols: int) -> None:
    check_limit(n_states * n_symbols, MAX_TRANSITIONS, "or more transitions between contexts")


def _without_rare_splits(branches: Ints, laws: Floats, rarity: float) -> Ints:
    """Drop the splits of contexts whose stationary probability is provably below `rarity`.

    Below unseen contexts, a drawn tree can be deep and bushy where the chain all but never goes.
    """
    size = len(branches)
    kept, table = np.empty_like(branches), np.zeros((size + 1, 2), np.int64)
    waiting, bound = np.empty((32 * size, 2), np.int32), np.ones(size)
    return kept[: _prune(branches, laws, rarity, kept, table, waiting, bound)]


@bare_kernel
def _prune(
    branches: Ints,
    laws: Floats,
    rarity: float,
    kept: Ints,
    table: Ints,
    waiting: Ints,
    bound: Floats,
) -> int:
    """A context is no likelier than the product, over its symbols, of their chance at the leaf
    that the older symbols reach.

    `table` holds each kept split's old number and first entry in `waiting`, which lists its
    symbols whose older symbols have reached only a split: (that split, the symbol).
    """
    n_kept, at, n_waiting = 1, 0, 0
    while at < n_kept:
        for older in range(branches.shape[1]):
            child = branches[table[at, 0], older]
            if child >= 0:
                limit, end = bound[at], n_waiting
                for entry in range(table[at, 1], table[at + 1, 1]):
                    reached, symbol = branches[waiting[entry, 0], older], waiting[entry, 1]
                    if reached < 0:
                        limit *= laws[~reached, symbol]
                    elif end < len(waiting):  # Forgetting a symbol only loosens the bound.
                        waiting[end, 0], waiting[end, 1] = reached, symbol
                        end += 1
                if limit >= rarity:
                    if end < len(waiting):
                        waiting[end, 0], waiting[end, 1] = 0, older
                        end += 1
                    table[n_kept, 0], table[n_kept + 1, 1], bound[n_kept] = child, end, limit
                    child, n_kept, n_waiting = n_kept, n_kept + 1, end
                while limit < rarity and child >= 0:
                    child = branches[child, 0]
            kept[at, older] = child
        at += 1
    return n_kept


def _states(branches: Ints) -> tuple[Ints, Ints]:
    """For each state, shallowest first: its leaf in the given tree, and where each symbol leads."""
    n_splits, n_symbols = branches.shape
    most = MAX_TRANSITIONS // (n_symbols * max(n_symbols - 1, 1)) + 1
    closed, shorter = np.empty((max(most, n_splits), n_symbols), np.int32), np.empty(most, np.int32)
    _check_transitions(1 + n_splits * (n_symbols - 1), n_symbols)
    closed[:n_splits] = branches
    n_closed = _close(branches, closed, shorter)
    n_states = 1 + n_closed * (n_symbols - 1)
    _check_transitions(n_states, n_symbols)
    leaf, following = np.empty(n_states, np.int32), np.empty((n_states, n_symbols), np.int32)
    _connect(closed, shorter, np.empty((n_closed, n_symbols), np.int32), leaf, following)
    return leaf, following


@bare_kernel
def _close(branches: Ints, closed: Ints, shorter: Ints) -> int:
    """Add the missing splits. Returns how many splits there are, or one too many to hold.

    ``shorter[s]`` is split s without its most recent symbol. New leaves inherit their parent's law.
    """
    size = len(branches)
    for parent in range(len(branches)):
        for symbol in range(branches.shape[1]):
            split, above = branches[parent, symbol], parent
            is_new = split >= 0
            while is_new and above:
                above = shorter[above]
                is_new = closed[above, symbol] < 0
                if is_new:
                    if size == len(shorter):
                        return size + 1
                    for child in range(branches.shape[1]):
                        closed[size, child] = closed[above, symbol]
                    closed[above, symbol] = size
                    size += 1
                shorter[split] = closed[above, symbol]
                split = closed[above, symbol]
            if is_new:
                shorter[split] = 0
    return size


@bare_kernel
def _connect(closed: Ints, queue: Ints, after: Ints, leaf: Ints, following: Ints) -> None:
    """``after[s, a]`` is where split s leads with a new symbol a in front: a split, or a ~state."""
    n_symbols, queue[0], n_queued, n_states = closed.shape[1], 0, 1, 0
    for at in range(len(after)):
        for symbol in range(n_symbols):
            child = closed[queue[at], symbol]
            if child >= 0:
                queue[n_queued] = child
                n_queued += 1
            else:
                leaf[n_states], closed[queue[at], symbol] = ~child, ~n_states
                n_states += 1
    for new in range(n_symbols):
        after[0, new] = closed[0, new]
    for at in range(len(after)):
        for symbol in range(n_symbols):
            child = closed[queue[at], symbol]
            row = after[child] if child >= 0 else following[~child]
            for new in range(n_symbols):
                reached = after[queue[at], new]
                reached = closed[reached, symbol] if reached >= 0 else reached
                row[new] = reached if child >= 0 else ~reached


def _recurrent(flows: Flows) -> tuple[Ints, Flows]:
    """The states of the one class that the chain never leaves, and the moves among them."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    size = len(flows.start) - 1
    moves = csr_array((flows.chance, flows.target, flows.start), shape=(size, size))
    moves.eliminate_zeros()
    n_classes, classes = connected_components(moves, connection="strong")
    source, target = (classes[states] for states in moves.nonzero())
    closed = np.setdiff1d(np.arange(n_classes), source[source != target])
    if len(closed) > 1:
        raise InputError(
            f"the chain is reducible: it has {len(closed)} sets of contexts that it never leaves, "
            "so its entropy rate depends on how it starts"
        )
    kept = np.flatnonzero(classes == closed[0])
    moves = moves[kept][:, kept]
    return kept, Flows(moves.indptr.astype(np.int32), moves.indices.astype(np.int32), moves.data)
