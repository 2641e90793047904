"""From paths to batches of documents, with a reader for each format."""
