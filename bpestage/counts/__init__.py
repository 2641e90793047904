"""From pieces to their counts."""
