"""Contexts that draw on more than a sequence's own past: other streams, covariates and phase."""
