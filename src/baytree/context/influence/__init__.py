"""Directed information: what one stream's past says of another, beyond that one's own past."""
