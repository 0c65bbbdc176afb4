"""Tokens, counts, scores, top-k and encoding on Arrow and NumPy arrays. Nothing here imports Beam."""
