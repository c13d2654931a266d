"""The commands, and the Hydra entry point."""
