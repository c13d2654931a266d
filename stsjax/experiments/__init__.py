"""The experiments' protocols, and their results."""
