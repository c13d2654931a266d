"""This package writes the folder of a run, and gathers the jobs of a sweep."""
