"""One job, from its settings to its published result."""
