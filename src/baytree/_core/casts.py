"""Integer conversions for kernels, typed as plain ints.

Widening keeps each helper to one compiled version. Unsigned indices skip the test for negatives.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

int64 = cast(Callable[[Any], int], np.int64)
uint32 = cast(Callable[[Any], int], np.uint32)
uint64 = cast(Callable[[Any], int], np.uint64)
