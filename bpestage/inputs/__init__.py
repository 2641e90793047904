"""What users write by hand, read in plain Python so that planning can use it too."""
