"""The coalescent as a model of a table: its prior, its likelihood and its parameters."""
