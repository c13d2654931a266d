"""The Scorer: fit, predict, suggest, save and load."""
