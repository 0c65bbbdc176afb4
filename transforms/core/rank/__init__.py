"""Scores from counts, their upper bounds, and the top k."""
