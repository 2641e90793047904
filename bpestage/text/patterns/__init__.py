"""Parses split patterns in two regex dialects, and compiles them to tables."""
