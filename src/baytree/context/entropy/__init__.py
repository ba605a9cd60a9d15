"""The entropy rate of a known chain, and its posterior."""
