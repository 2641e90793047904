"""From text to pre-tokens."""
