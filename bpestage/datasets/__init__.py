"""Builds datasets: encodes documents, arranges them and writes the token files for trainers."""
