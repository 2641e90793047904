"""Judges a tokenizer by training a small transformer on its tokens."""
