"""The Python API, such as `train`, `load` and `Model`, which the top package exports."""
