"""This package turns texts into tokens, parses, quantities and vectors."""
