"""Evaluating a tokenizer, and the page that shows it."""
