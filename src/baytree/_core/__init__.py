"""What every layer shares: compiling, threads, long work, limits, errors and randomness."""
