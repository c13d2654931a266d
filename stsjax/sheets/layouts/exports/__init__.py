"""The layouts of quiz tools' exports. Each tool has a module with a subclass of `export.Export`."""
