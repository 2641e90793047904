"""A Parquet writer for token columns. It copies IDs to the file as they are in memory."""
