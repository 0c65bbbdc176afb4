"""A finished vocabulary, and the ids and values that it gives a text."""
