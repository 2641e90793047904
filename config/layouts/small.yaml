bands:
  - {name: special, ids: [0, 3], special: true, tokens: ["<|endoftext|>"]}
  - {name: keywords, ids: [4, 23], space_twins: true, tokens: [const, int, double, return, for, if]}
  - {name: preprocessor, ids: [24, 27], tokens: ["#include", "[[nodiscard]]"]}
  - {name: gpu, ids: [28, 35], prune: true, tokens: [__device__, __shared__, stride]}
seeds: {morphemes: [value, index], namespaces: ["std::"]}
