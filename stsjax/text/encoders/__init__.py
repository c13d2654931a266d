"""This package finds, identifies and runs pretrained transformer models."""
