"""Token files for trainers."""
