"""This package leads from checked pairs to a fit and its predictions, by way of their features."""
