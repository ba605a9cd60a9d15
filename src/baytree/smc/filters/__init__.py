"""State-space models: filtering, smoothing and their parameters."""
