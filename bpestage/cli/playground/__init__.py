"""The playground: a local page on which you type text and see each tokenizer's tokens."""
