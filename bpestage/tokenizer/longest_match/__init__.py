"""Greedy tokenizing: at each position, the longest token that starts there."""
