"""Byte-pair encoding: the merge engine, vocabularies and the piece encoder."""
