"""Judges tokenizers: samples of text, the figures and their pages, and language models."""
