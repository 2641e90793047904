"""The Python door: `train`, `load` and `BPE`, which the top package exports."""
