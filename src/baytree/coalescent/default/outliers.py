"""A few wild cells, such as a mistyped 99999, must not flatten the rest of their column."""

from dataclasses import replace

import numpy as np

from baytree.coalescent.model.modelled_table import ModelledTable

_FEWEST_CELLS, _ROWS_FOR_FENCES = 20, 1000
_TAIL = 0.02  # The bulk of a column leaves out this share at each end.
_FENCE = 3.0  # A wild cell is further than this from the bulk, in widths of the bulk.
_FLATTENED = 0.5  # Columns change only if their other cells have less of the deviation than this.


def tame(modelled: ModelledTable) -> ModelledTable:
    """Rescale the columns that wild cells have flattened, and draw those cells in, in order."""
    if modelled.brownian_given or modelled.scale != "columns" or modelled.n_rows < _FEWEST_CELLS:
        return modelled
    some = modelled.table.numeric[:: 1 + modelled.n_rows // _ROWS_FOR_FENCES]
    ranked = np.sort(modelled.standardise(some), axis=0)
    counts, columns = np.isfinite(ranked).sum(axis=0), np.arange(ranked.shape[1])
    skipped = np.ceil(_TAIL * counts).astype(np.int64)
    lows, highs = ranked[skipped, columns], ranked[counts - 1 - skipped, columns]
    # A bulk that spans two deviations cannot have been flattened much.
    suspects = np.flatnonzero((counts >= _FEWEST_CELLS) & (lows < highs) & (highs < lows + 2))
    if not len(suspects):
        return modelled

    cells = modelled.standardise(modelled.table.numeric)
    for column in suspects:
        low, width = lows[column], highs[column] - lows[column]
        values = (cells[:, column] - low) / width
        fenced = np.clip(values, -_FENCE, 1 + _FENCE)
        if (spread := np.nanstd(fenced)) * width < _FLATTENED:
            beyond = np.copysign(np.log1p(np.abs(values - fenced)), values)
            cells[:, column] = (fenced + beyond - np.nanmean(fenced)) / spread
    numeric = modelled.table.numeric.copy()
    numeric[:, modelled.diffusing] = cells
    table, ones = replace(modelled.table, numeric=numeric), np.ones(len(columns))
    return replace(modelled, table=table, centres=0 * ones, scales=ones)
