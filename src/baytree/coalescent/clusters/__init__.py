"""Flat clusters: their marginal likelihood, their number and what sets them apart."""
