"""The Python API, such as `train`, `load` and `BPE`, which the top package exports."""
