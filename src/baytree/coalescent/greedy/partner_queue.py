"""A queue of lineages, each with the partner that it would most like to merge with.

Greedy methods update it lazily. When a partner merges with some other lineage, the old key is
still a lower bound, so the search for a new partner waits until that key reaches the front.
"""

from typing import NamedTuple

import numpy as np

from baytree._core.arrays import Bools, Floats, Ints
from baytree._core.jit import bare_inline, bare_kernel

NOBODY = -1


class Queue(NamedTuple):
    """A tournament over the nodes: the smallest key wins, and then the lowest node."""

    keys: Floats
    partners: Ints  # Or, of a node that has merged, its parent
    alive: Bools
    winners: Ints  # Match m is between the winners of matches 2m and 2m + 1.


def empty_queue(n_nodes: int) -> Queue:
    """A queue in which no node is alive yet."""
    size = 1 << (n_nodes - 1).bit_length()
    winners = np.zeros(2 * size, np.int64)
    return Queue(np.full(size, np.inf), np.full(size, NOBODY), np.zeros(size, np.bool_), winners)


def play_all(queue: Queue) -> None:
    """Find the winners, after keys were written directly."""
    size = len(queue.keys)
    queue.winners[size:] = np.arange(size)
    while size > 1:
        left, right = queue.winners[size : 2 * size].reshape(-1, 2).T
        queue.winners[size // 2 : size] = np.where(
            queue.keys[right] < queue.keys[left], right, left
        )
        size //= 2


@bare_inline
def front(queue: Queue) -> int:
    """The node with the smallest key."""
    return int(queue.winners[1])


@bare_kernel
def enter(queue: Queue, node: int, key: float, partner: int) -> None:
    """Give a node a new key and partner."""
    keys, winners = queue.keys, queue.winners
    keys[node], queue.partners[node] = key, partner
    match = (len(keys) + node) >> 1
    while match:
        left, right = winners[2 * match], winners[2 * match + 1]
        winner = right if keys[right] < keys[left] else left
        if winner == winners[match] != node:
            return
        winners[match] = winner
        match >>= 1


@bare_inline
def replace(queue: Queue, left: int, right: int, parent: int) -> None:
    """Retire two nodes for their parent, whose own entry is still to be made."""
    for node in (left, right):
        queue.alive[node] = False
        enter(queue, node, np.inf, parent)
    queue.alive[parent] = True


@bare_inline
def heir(queue: Queue, node: int) -> int:
    """The lineage that a node is now part of."""
    while not queue.alive[node]:
        node = queue.partners[node]
    return node
