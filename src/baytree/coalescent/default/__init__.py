"""The tree that `fit` builds when no method is named."""
