"""Whether two groups of sequences differ, and after which contexts."""
