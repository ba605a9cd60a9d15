"""What models take: symbols, tables and series in memory. Nothing here opens a file."""
