"""Bytes to cells and back, a module for each format. It knows no pair."""
