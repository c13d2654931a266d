"""A person's table to pairs, and back."""
