"""Greedy-Rate1, Greedy-MinDuration and Greedy-MaxProb, and their searches for partners."""
