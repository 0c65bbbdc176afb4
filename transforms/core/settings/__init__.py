"""What a user can set, each declared once, and the sizes that follow from a memory budget."""
