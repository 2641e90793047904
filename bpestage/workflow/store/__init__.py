"""Stores each job's outputs under its key, links results to them, and frees unused outputs."""
