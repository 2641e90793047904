"""Other tools' tokenizer files, a module for each, and the model folder that holds them."""
