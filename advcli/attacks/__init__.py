"""Searches for misclassified points: the upper curve."""
