"""Other tools' tokenizer files, a module for each, and the model folder that holds them.

A reader gives a `Definition` in plain Python, which planning can use. `building` makes that a
vocabulary.
"""
