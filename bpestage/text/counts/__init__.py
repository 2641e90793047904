"""From pre-tokens to their counts."""
