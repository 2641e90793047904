"""Cuts text into pre-tokens."""
