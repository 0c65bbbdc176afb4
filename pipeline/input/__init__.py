"""Lists, plans and reads the input files."""
