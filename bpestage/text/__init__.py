"""Turns documents into pre-tokens and counts them: normal forms, splits and added tokens."""
