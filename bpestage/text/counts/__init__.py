"""Counts pre-tokens, and stores the counts."""
