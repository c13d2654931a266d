"""This package asks a language model for its verdict on each pair, through an OpenAI-compatible server."""
