"""This package turns predictions into grades, and accepts and totals them."""
