"""The contexts in the data, sorted into one path-compressed tree, and what follows each."""
