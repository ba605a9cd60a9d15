"""Change points: a sequence as segments, each from one of several context-tree sources.

The posterior of a labelling is its prior (`segments`) times one CTW for each source (`evidence`,
over a shared `skeleton`). One change is exact, by two `sweeps`. Otherwise a `search` finds where to
start, and `chains` move a `labelling` by `painting` and `label_posterior`. `dispersion` measures
how far the data are from the model, and `places` widens the answer to match.
"""
