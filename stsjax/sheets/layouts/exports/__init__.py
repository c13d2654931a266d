"""What quiz tools export: a module for each tool, on top of `export.Export`."""
