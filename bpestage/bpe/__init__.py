"""Byte-pair encoding itself: learning merges, and applying them to one pre-token."""
