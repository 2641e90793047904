"""Carries IDs and language models from one version of a tokenizer to the next."""
