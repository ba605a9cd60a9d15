"""The entropy rate of a known chain, and of the source behind a fit."""
