"""Ragged arrays, byte strings and compiled loops. Nothing here knows of text or labels."""
