# Each description completes the sentence "expected ..." in an error message.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  problems: {$ref: "#/$defs/optional_paths"}
  words: {$ref: "#/$defs/optional_paths"}
  tokenizers:
    description: a mapping from names to settings
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      description: a mapping with `corpus` and `vocab_size`
      type: object
      required: [corpus]
      additionalProperties: false
      properties:
        corpus:
          description: paths, or a mapping from names to parts
          type: [string, array, object]
          minLength: 1
          minItems: 1
          items: {$ref: "#/$defs/string"}
          propertyNames: {$ref: "#/$defs/string"}
          additionalProperties: {$ref: "#/$defs/part"}
        balance: {description: shares or parity, enum: [shares, parity]}
        superwords: {$ref: "#/$defs/whole"}
        max_token_words: {$ref: "#/$defs/whole"}
        superwords_across:
          description: "a list such as [digits, lines]"
          type: array
          items: {description: digits or lines, enum: [digits, lines]}
        include: {$ref: "#/$defs/strings"}
        exclude: {$ref: "#/$defs/strings"}
        text_field: {$ref: "#/$defs/strings"}
        missing_text: {$ref: "#/$defs/missing_text"}
        quoting: {$ref: "#/$defs/quoting"}
        shard_bytes: {$ref: "#/$defs/positive"}
        vocab_size:
          description: a whole number, or a list of different ones
          type: [integer, array]
          items: {$ref: "#/$defs/positive"}
          minItems: 1
          uniqueItems: true
        split:
          description: "a split's name, {regex: ...}, or a list of them"
          type: [string, object, array]
        digits: {$ref: "#/$defs/positive"}
        normalize: {description: nfc or nfkc, type: string}
        special_tokens:
          description: a list of tokens
          type: array
          items: {$ref: "#/$defs/string"}
        ties: {description: bytes or huggingface, enum: [bytes, huggingface]}
        max_token_bytes: {$ref: "#/$defs/positive"}
        extend: {$ref: "#/$defs/tokenizer"}
        add_tokens: {$ref: "#/$defs/whole"}
        prune: {$ref: "#/$defs/whole"}
        scripts: {description: "a list such as [Cyrillic, Han]", type: array, items: {$ref: "#/$defs/string"}}
        roles:
          description: "a mapping such as {bos: <s>, eos: </s>}"
          type: object
          additionalProperties: {$ref: "#/$defs/string"}
        reserved_tokens: {$ref: "#/$defs/whole"}
        chat_template: {$ref: "#/$defs/string"}
        layout: {$ref: "#/$defs/string"}
        min_count: {$ref: "#/$defs/positive"}
        sample: {description: a share such as 0.1, type: number}
        seed: {description: a whole number, type: integer}
        memory_mb: {$ref: "#/$defs/positive"}
        holdout:
          description: paths, or a mapping from names to paths
          type: [string, array, object]
          minLength: 1
          minItems: 1
          minProperties: 1
          items: {$ref: "#/$defs/string"}
          propertyNames: {$ref: "#/$defs/name"}
          additionalProperties: {$ref: "#/$defs/paths"}
        compare:
          description: a tokenizer, or a list of them
          type: [string, object, array]
          items: {$ref: "#/$defs/tokenizer"}
        evaluation_bytes: {$ref: "#/$defs/positive"}
  datasets:
    description: a mapping from names to settings
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      description: a mapping with `tokenizer` and `sources`
      type: object
      required: [tokenizer, sources]
      additionalProperties: false
      properties:
        tokenizer: {$ref: "#/$defs/tokenizer"}
        sources: {$ref: "#/$defs/paths"}
        include: {$ref: "#/$defs/strings"}
        exclude: {$ref: "#/$defs/strings"}
        text_field: {$ref: "#/$defs/strings"}
        missing_text: {$ref: "#/$defs/missing_text"}
        quoting: {$ref: "#/$defs/quoting"}
        shard_bytes: {$ref: "#/$defs/positive"}
        encoder: {description: bpe or longest_match, enum: [bpe, longest_match]}
        keep: {$ref: "#/$defs/strings"}
        begin_of_text: {$ref: "#/$defs/string"}
        end_of_text: {$ref: "#/$defs/string"}
        validation: {description: a share such as 0.01, type: number}
        shuffle: {description: "a seed, which is a whole number", type: integer, minimum: 0}
        pack:
          description: "a mapping such as {length: 2048, method: concat}"
          type: object
          required: [length]
          additionalProperties: false
          properties:
            length: {$ref: "#/$defs/positive"}
            method: {description: best_fit or concat, enum: [best_fit, concat]}
            pad: {$ref: "#/$defs/string"}
        allow_special: {description: true or false, type: boolean}
        formats:
          description: a list of different formats
          type: array
          items: {description: "parquet, bin, megatron or llmc", enum: [parquet, bin, megatron, llmc]}
          minItems: 1
          uniqueItems: true

$defs:
  name: {description: a name (quote a number), type: string}
  string: {description: text (quote it if YAML reads it as something else), type: string, minLength: 1}
  positive: {description: a whole number above 0, type: integer, minimum: 1}
  whole: {description: a whole number, type: integer, minimum: 0}
  part:
    description: paths, or a mapping with `paths` and `share`
    type: [string, array, object]
    minLength: 1
    minItems: 1
    items: {$ref: "#/$defs/string"}
    required: [paths]
    additionalProperties: false
    properties:
      paths: {$ref: "#/$defs/paths"}
      share: {description: a share such as 0.3, type: number}
      ratio: {description: a number such as 2.5, type: number}
      include: {$ref: "#/$defs/strings"}
      exclude: {$ref: "#/$defs/strings"}
      text_field: {$ref: "#/$defs/strings"}
      missing_text: {$ref: "#/$defs/missing_text"}
      quoting: {$ref: "#/$defs/quoting"}
      shard_bytes: {$ref: "#/$defs/positive"}
  missing_text: {description: error or skip, enum: [error, skip]}
  quoting: {description: csv or none, enum: [csv, none]}
  tokenizer:
    description: "an entry's name, a path, hf:ORG/NAME, or a mapping with `path` and `split`"
    type: [string, object]
    minLength: 1
    required: [path]
    additionalProperties: false
    properties:
      path: {$ref: "#/$defs/string"}
      split: {description: "a split's name, {regex: ...}, or a list of them", type: [string, object, array]}
      digits: {$ref: "#/$defs/positive"}
      normalize: {description: nfc or nfkc, enum: [nfc, nfkc]}
      special_tokens:
        description: a list of tokens, or a mapping from token to ID
        type: [array, object]
        items: {$ref: "#/$defs/string"}
        additionalProperties: {$ref: "#/$defs/whole"}
  strings:
    description: a text or a list of them
    type: [string, array]
    minLength: 1
    items: {$ref: "#/$defs/string"}
  paths:
    description: a file, a folder, a glob or a list of them
    type: [string, array]
    minLength: 1
    minItems: 1
    items: {$ref: "#/$defs/string"}
  optional_paths:
    description: a file, a folder, a glob or a list of them
    type: [string, array]
    minLength: 1
    items: {$ref: "#/$defs/string"}
