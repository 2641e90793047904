"""Gives a language model another tokenizer, by rewriting its files. No part of it is run."""
