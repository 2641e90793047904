"""Typed settings, read in plain Python so that planning can use them too."""
