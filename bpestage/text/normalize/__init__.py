"""Unicode normalization, computed as the few edits that bring a text into a normal form."""
