"""Reads a corpus: turns paths into batches of documents, with a reader for each format."""
