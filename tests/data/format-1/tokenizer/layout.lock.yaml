# A locked layout: training from it keeps these IDs on any corpus.
bands:
  - name: "special"
    ids: [0, 3]
    special: true
    tokens:
      "<|endoftext|>": 0
  - name: "keywords"
    ids: [4, 23]
    tokens:
      "const": 4
      "int": 5
      "double": 6
      "return": 7
      "for": 8
      "if": 9
      " const": 10
      " int": 11
      " double": 12
      " return": 13
      " for": 14
      " if": 15
  - name: "preprocessor"
    ids: [24, 27]
    tokens:
      "#include": 24
      "[[nodiscard]]": 25
  - name: "gpu"
    ids: [28, 35]
    freed: [29, 30]
    tokens:
      "__device__": 28
seeds:
  morphemes: ["value", "index"]
  namespaces: ["std::"]
dropped:
  - "__shared__"
  - "stride"
