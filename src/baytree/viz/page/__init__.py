"""The report: one web page that needs no network."""
