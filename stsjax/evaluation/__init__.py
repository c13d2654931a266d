"""Metrics, comparisons, baselines and the experiment protocols."""
