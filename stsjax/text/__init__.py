"""Sentences to tokens, parses and vectors."""
