"""A runner config becomes Beam options, and whatever must be started. Only the configs' format is public."""
