"""Designing a vocabulary: fixed bands and seeds, and the audit that tests them on a corpus."""
