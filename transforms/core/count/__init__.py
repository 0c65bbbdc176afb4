"""Exact counts of n-grams with each label, and the sketch that says which to count."""
