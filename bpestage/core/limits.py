"""Limits on tokenizers, which docs/limits.md explains."""

# Two IDs and a rank share one 64-bit word in the encoder's table.
MAX_VOCAB_SIZE = (1 << 21) - 1
MAX_MERGE_RULES = (1 << 22) - 2

MAX_TOKEN_BYTES = 1 << 24
MAX_VOCABULARY_BYTES = 1 << 27  # The size of all tokens together.
MAX_DEFINITION_BYTES = 1 << 29  # The size of a tokenizer.json or a JSON vocabulary.
