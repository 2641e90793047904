"""The tokenizer itself: its vocabulary, the encoder and the decoder."""
