"""Evaluates tokenizers, and shows the results as a web page or in the terminal."""
