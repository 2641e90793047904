"""Turns conversations into text with a chat template, and finds what the assistant says in it."""
