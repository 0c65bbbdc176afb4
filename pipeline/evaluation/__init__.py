"""What a vocabulary is worth to a linear model, at each size."""
