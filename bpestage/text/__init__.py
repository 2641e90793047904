"""From documents to pre-tokens and their counts: normal forms, splits and added tokens."""
