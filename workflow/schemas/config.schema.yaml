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
      required: [corpus, vocab_size]
      additionalProperties: false
      properties:
        corpus: {$ref: "#/$defs/paths"}
        include: {$ref: "#/$defs/strings"}
        exclude: {$ref: "#/$defs/strings"}
        text_field: {$ref: "#/$defs/string"}
        shard_bytes: {$ref: "#/$defs/positive"}
        vocab_size:
          description: a whole number, or a list of different ones
          type: [integer, array]
          items: {$ref: "#/$defs/positive"}
          minItems: 1
          uniqueItems: true
        split:
          description: "a split's name, or {regex: ...}"
          type: [string, object]
        special_tokens:
          description: a list of tokens
          type: array
          items: {$ref: "#/$defs/string"}
        ties: {description: bytes or huggingface, enum: [bytes, huggingface]}
        max_token_bytes: {$ref: "#/$defs/positive"}
        extend: {$ref: "#/$defs/string"}
        layout: {$ref: "#/$defs/string"}
        min_count: {$ref: "#/$defs/positive"}
        sample: {description: a share such as 0.1, type: number}
        seed: {description: a whole number, type: integer}
        memory_mb: {$ref: "#/$defs/positive"}
        holdout: {$ref: "#/$defs/paths"}
        compare: {$ref: "#/$defs/strings"}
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
        tokenizer: {$ref: "#/$defs/string"}
        sources: {$ref: "#/$defs/paths"}
        include: {$ref: "#/$defs/strings"}
        exclude: {$ref: "#/$defs/strings"}
        text_field: {$ref: "#/$defs/string"}
        shard_bytes: {$ref: "#/$defs/positive"}
        encoder: {description: bpe or longest_match, enum: [bpe, longest_match]}
        end_of_text: {$ref: "#/$defs/string"}
        allow_special: {description: true or false, type: boolean}
        formats:
          description: a list of different formats
          type: array
          items: {description: "parquet, bin or megatron", enum: [parquet, bin, megatron]}
          minItems: 1
          uniqueItems: true

$defs:
  name: {description: a name (quote a number), type: string}
  string: {description: text (quote it if YAML reads it as something else), type: string, minLength: 1}
  positive: {description: a whole number above 0, type: integer, minimum: 1}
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
