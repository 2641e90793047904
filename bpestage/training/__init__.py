"""From counts to a vocabulary. `phases` tells the whole story."""
