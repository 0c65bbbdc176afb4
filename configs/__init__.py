"""Runner configs and example jobs, as data files."""
