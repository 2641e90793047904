"""Trains a vocabulary from pre-token counts. Start reading at `phases`."""
