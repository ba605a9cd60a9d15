"""What a tree predicts: missing cells, ancestors and the places of new rows."""
