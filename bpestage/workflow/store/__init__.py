"""Jobs under their keys, the links that name their results, and the garbage."""
