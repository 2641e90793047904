"""What all of our own artifacts share: Parquet, manifests and versions."""
