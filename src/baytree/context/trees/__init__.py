"""The posterior over tree shapes, and single trees read off it."""
