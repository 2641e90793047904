"""Draws the samples of text on which tokenizers are measured, and stores them."""
