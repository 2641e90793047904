"""Reads and writes other tools' tokenizer files, and the model folder that holds them.

Each format's reader returns a `Definition` in plain Python, which the planner can use. `building`
turns a definition into a `Vocabulary`.
"""
