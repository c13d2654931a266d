"""This package writes and opens the folder of a run, and gathers the jobs of a sweep."""
