"""A vocabulary, and text to IDs and back."""
