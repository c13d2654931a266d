"""This package reads and writes tables in several file formats. It knows nothing about text pairs."""
