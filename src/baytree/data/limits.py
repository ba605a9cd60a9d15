"""The largest inputs that are taken. Anything past one of these is refused."""

MAX_BYTES = 2**32
"""Of one file held in memory, after decompression."""

MAX_STREAM_BYTES = 2**40
"""Of one file read in blocks, after decompression."""

EXPANSION_SAMPLE_BYTES = 2**27
"""After this many, a file that expands over 100-fold is taken to go on at the same rate."""

MAX_SAVED_BYTES = 2**36
"""Of a saved result, after decompression."""

MAX_ROWS = 50_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 500_000_000
MAX_BINS = 10_000
MAX_TITLE = 2**24
