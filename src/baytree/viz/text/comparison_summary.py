"""A comparison of two groups of sequences, in words and tables."""

import math
from typing import TYPE_CHECKING

from baytree.viz.text.summary import Summary

if TYPE_CHECKING:
    pass

_DECISIVE, _SLIGHT = math.log(100), math.log(3)


def same_source(log_factor: float) -> Summary:
    side = "one source" if log_factor > 0 else "different sources"
    if abs(log_factor) < _SLIGHT:
        verdict = "The data hardly tell whether there is one source or two."
    else:
        verdict = f"The data {'strongly ' * (abs(log_factor) > _DECISIVE)}favour {side}."
    return Summary(findings=[verdict, f"The log Bayes factor for one source is {log_factor:,.2f}."])
