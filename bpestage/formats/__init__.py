"""Readers and writers: problems, corpora, Parquet artifacts and other tools' files."""
