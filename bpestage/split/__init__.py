"""From text to pieces, and counting them."""
