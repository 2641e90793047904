"""The main job and word BPE, from a file to its answer."""
