"""This package ranks a list's entries for queries, and finds the duplicates within a list."""
