"""Fits in parts, for data whose index would not fit in one process."""
