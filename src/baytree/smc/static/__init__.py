"""Samplers for a fixed set of parameters: posteriors, evidence, minima and rare events."""
