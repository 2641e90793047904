"""Split patterns: their text, their meaning in two dialects, and the tables that run them."""
