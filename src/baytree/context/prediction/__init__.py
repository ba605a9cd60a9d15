"""What comes next, averaged over all trees."""
