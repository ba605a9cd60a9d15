"""Bayesian networks in the Bayesian Interchange Format (BIF)."""

import graphlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np

from baytree._core.arrays import Floats
from baytree._core.errors import InputError
from baytree._core.limits import check_limit
from baytree.bp.factors import FactorTree
from baytree.bp.junction_tree import MOST_TABLE_CELLS, unknown
from baytree.io.opening import open_input
from baytree.io.output import Path

_ROUNDING = 0.02  # Laws typed to two places, such as 0.33 three times, miss 1 by about this much.

_TEXT = r'"[^"]*"'
_REMARK = re.compile(
    rf'({_TEXT})|//[^\n]*|/\*.*?\*/|(?<=[{{;])\s*property\s(?:{_TEXT}|[^";])*;', re.S
)
_INSIDE = rf'(?:{_TEXT}|[^"{{}}])*+'
_BLOCK = re.compile(
    rf"(network|variable|probability)\b({_INSIDE})\{{((?:{_INSIDE}\{{{_INSIDE}\}})*{_INSIDE})\}}\s*"
)
_STATES = re.compile(r"\s*type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*)\}\s*;?\s*", re.S)
_ENTRY = re.compile(r"\s*(?:(table|default)\b|\((.*)\))(.*)", re.S)


def read_network(source: Path, *, encoding: str | None = None) -> FactorTree:
    """Read a discrete Bayesian network from a BIF file, as bnlearn, pgmpy and pyAgrum write it.

    Each law is divided by its sum, which must be 1 but for rounding.

    Examples
    --------
    >>> from baytree import io
    >>> io.write_text("garden.bif", '''
    ... variable rain { type discrete [ 2 ] { no, yes }; }
    ... variable grass { type discrete [ 2 ] { dry, wet }; }
    ... probability ( rain ) { table 0.8, 0.2; }
    ... probability ( grass | rain ) { (no) 0.75, 0.25; (yes) 0, 1; }
    ... ''')
    >>> round(io.read_network("garden.bif").infer({"grass": "wet"})["rain"]["yes"], 3)
    0.5
    """
    with open_input(source, encoding) as opened:
        name, text = opened.name, opened.text()
    text = _REMARK.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)

    @contextmanager
    def at(position: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            line = text.count("\n", 0, position) + 1
            raise InputError(f"{name}, from line {line}: {error}") from None

    blocks, position = [], len(text) - len(text.lstrip())
    while block := _BLOCK.match(text, position):
        blocks.append(block)
        position = block.end()
    if position < len(text) or not blocks:
        with at(position):
            raise InputError("this is not a whole 'variable' or 'probability' block of BIF")
    network, parents = FactorTree(), dict[str, list[str]]()
    for block in (block for block in blocks if block[1] == "variable"):
        with at(block.start()):
            network.add_variable(block[2].strip().strip('"'), _states(block[3]))
    states = {str(v): {s: i for i, s in enumerate(own)} for v, own in network.variables.items()}
    for block in (block for block in blocks if block[1] == "probability"):
        with at(block.start()):
            parts = block[2].strip()[1:-1].split("|")
            child, *given = [variable for part in parts for variable in _names(part)] or [""]
            if missing := [variable for variable in (child, *given) if variable not in states]:
                raise unknown("variable", missing[0], states)
            if parents.setdefault(child, given) is not given:
                raise InputError(f"{child!r} has a second table")
            network.add_factor(
                [*given, child], _table(block[3], [states[v] for v in (*given, child)])
            )
    if lacking := [variable for variable in states if variable not in parents]:
        raise InputError(f"{name} has no probabilities for {lacking[0]!r}")
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        raise InputError(f"{name} has a cycle of arrows, {' -> '.join(error.args[1])}") from None
    return network


def _names(text: str) -> list[str]:
    """Parted by commas if there are any, and else by white space."""
    bare = r'[^",\s](?:[^",]*[^",\s])?' if "," in text else r'[^"\s]+'
    return [name.strip('"') for name in re.findall(f"{_TEXT}|{bare}", text)]


def _states(body: str) -> list[str]:
    if not (found := _STATES.fullmatch(body)):
        raise InputError("a variable needs 'type discrete [ N ] { its states };'")
    if len(states := _names(found[2])) != int(found[1]):
        raise InputError(f"{found[1]} states are declared, but {len(states)} are listed")
    return states


def _table(body: str, axes: list[dict[object, int]]) -> Floats:
    """The last axis is the child's."""
    *rows, width = shape = list(map(len, axes))
    check_limit(prod(shape), MOST_TABLE_CELLS, "cells of one table")
    table, default = np.full(shape, np.nan), np.full(width, np.nan)
    for entry in filter(str.strip, body.split(";")):
        if not (found := _ENTRY.fullmatch(entry)):
            raise InputError(f"{entry.strip()[:40]!r} is not a row of probabilities")
        if found[1] == "table":  # The child's state changes slowest.
            table[...] = np.moveaxis(_numbers(found[3], table.size).reshape(width, *rows), 0, -1)
        elif found[1] == "default":
            default = _numbers(found[3], width)
        else:
            given = _names(found[2] + "," * (len(rows) == 1))
            row = tuple(axis.get(state, -1) for axis, state in zip(axes, given, strict=False))
            if len(given) != len(rows) or -1 in row:
                raise InputError(f"({found[2]}) is not a state of each parent")
            if not np.isnan(table[row][0]):
                raise InputError(f"({found[2]}) has two rows")
            table[row] = _numbers(found[3], width)
    table = np.where(np.isnan(table), default, table)
    totals = table.sum(axis=-1, keepdims=True)
    for *row, _ in np.argwhere(~(np.abs(totals - 1) <= _ROUNDING))[:1]:
        states = ", ".join(str(list(axis)[state]) for axis, state in zip(axes, row, strict=False))
        total = totals[(*row, 0)]
        fault = "are missing" if np.isnan(total) else f"sum to {total:.6g}, not 1"
        raise InputError(f"the probabilities{f' given ({states})' * bool(row)} {fault}")
    return np.asarray(table / totals)


def _numbers(text: str, count: int) -> Floats:
    try:
        numbers = np.array(text.replace(",", " ").split(), float)
    except ValueError as error:
        raise InputError(str(error)) from None
    if len(numbers) != count:
        raise InputError(f"a row has {len(numbers):,} probabilities, where {count:,} are needed")
    return numbers
