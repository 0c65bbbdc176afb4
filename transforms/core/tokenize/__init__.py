"""From checked rows to batches of word ids, and their totals."""
