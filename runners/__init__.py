"""A runner config becomes Beam options, and whatever must be started."""
