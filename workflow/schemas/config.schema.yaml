# For editors. scripts/write_reference.py writes it from the options' declarations.
$schema: https://json-schema.org/draft/2020-12/schema
$ref: '#/$defs/Config'
$defs:
  Config:
    type: object
    additionalProperties: false
    required: []
    properties:
      problems:
        description: Problem files. Each result is named after its file's stem.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      words:
        description: Word BPE files. Each result is named after its file's stem.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      tokenizers:
        description: The tokenizers to train, by name.
        type: object
        additionalProperties: {$ref: '#/$defs/TokenizerEntry'}
      datasets:
        description: The datasets to build, by name.
        type: object
        additionalProperties: {$ref: '#/$defs/DatasetEntry'}
      comparisons:
        description: The leaderboards to build, by name.
        type: object
        additionalProperties: {$ref: '#/$defs/ComparisonEntry'}
  TokenizerEntry:
    type: object
    additionalProperties: false
    required: []
    properties:
      split:
        description: The pattern that cuts text into pre-tokens. A list of patterns is applied in turn.
        anyOf:
        - anyOf:
          - enum: [gpt2, cl100k, o200k, code, code_lines, lines, none]
          - type: object
            required: [regex]
        - type: array
          items:
            anyOf:
            - enum: [gpt2, cl100k, o200k, code, code_lines, lines, none]
            - type: object
              required: [regex]
      digits:
        description: The most digits in a pre-token, under cl100k and o200k.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
        maximum: 3
      normalize:
        description: The Unicode normal form that text is brought into before the split.
        enum: [nfc, nfkc, none]
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      corpus:
        description: The files, folders or globs to learn from, or a mixture of named parts.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            anyOf:
            - anyOf:
              - {type: string, minLength: 1}
              - type: array
                items: {type: string, minLength: 1}
            - {$ref: '#/$defs/PartSpec'}
      vocab_size:
        description: The number of IDs, with the 256 bytes and the special tokens.
        anyOf:
        - type: [integer, string]
          pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
          minimum: 256
          maximum: 2097151
        - anyOf:
          - type: [integer, string]
            pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
            minimum: 256
            maximum: 2097151
          - type: array
            items:
              type: [integer, string]
              pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
              minimum: 256
              maximum: 2097151
      algorithm:
        description: Whether to learn merges, or a Unigram model's tokens and scores.
        enum: [bpe, unigram]
      special_tokens:
        description: Special tokens. They take the last IDs, unless the layout or the base has them. In
          an extension, you may give each a reserved ID of the base.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            type: [integer, string]
            pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
            minimum: 0
            maximum: 2097150
      roles:
        description: 'The special token that plays each role in transformers: bos, eos, unk, sep, pad,
          cls, mask.'
        type: object
        additionalProperties: {type: string, minLength: 1}
      reserved_tokens:
        description: The number of spare special tokens to add, for later use.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
        maximum: 2097151
      chat_template: {description: 'A Jinja file, which is saved as the chat template for transformers.',
        type: string, minLength: 1}
      ties:
        description: 'How a tie between pairs is broken: by the lower IDs, or as Hugging Face does.'
        enum: [bytes, huggingface]
      max_token_bytes:
        description: Learn no token that is longer than this many bytes.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      balance:
        description: Whether to weigh a mixture's parts by shares, or to compress them equally well.
        enum: [shares, parity]
      extend:
        description: A tokenizer to start from, called the base. Its IDs and merges are kept.
        anyOf:
        - {type: string, minLength: 1}
        - {$ref: '#/$defs/Reference'}
      add_tokens:
        description: The number of tokens to add to the base, in place of `vocab_size`.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
        maximum: 2097151
      prune:
        description: 'The base''s tokens to drop first: a number of the rarest, those of some scripts,
          or `unused` for all that the corpus does not need.'
        anyOf:
        - enum: [unused]
        - type: [integer, string]
          pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
          minimum: 0
          maximum: 2097151
        - {$ref: '#/$defs/PruneSpec'}
      scripts:
        description: Add only tokens in these Unicode scripts to the base, such as Cyrillic or Han.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      layout: {description: 'Fixed tokens at stable IDs: the preset `cpp`, or a layout file.', type: string,
        minLength: 1}
      superwords:
        description: How many of the last tokens are learned across words.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
        maximum: 2097151
      max_token_words:
        description: The most words in a superword, or 0 for no limit.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
      superwords_across:
        description: Let superwords also span numbers, line breaks or both.
        anyOf:
        - enum: [digits, lines]
        - type: array
          items:
            enum: [digits, lines]
      min_count:
        description: Ignore the pre-tokens that occur less often than this, to save memory.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      sample:
        description: Learn from only this share of the documents, to save time and memory.
        type: [number, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?%)?$'
        exclusiveMinimum: 0
        maximum: 1
      seed:
        description: The seed that chooses the sample.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
      memory_mb:
        description: The memory in MiB that training may take. It stops early if it would need more.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 256
      evaluation_bytes:
        description: How many bytes of text to measure on, shared evenly among the named texts.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      shard_bytes:
        description: About how many bytes of source files one job of the workflow reads.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      holdout:
        description: Text to evaluate on, which is left out of training. A mapping gives several texts.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            anyOf:
            - {type: string, minLength: 1}
            - type: array
              items: {type: string, minLength: 1}
      compare:
        description: Other tokenizers to show in the report.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - {$ref: '#/$defs/Reference'}
        - type: array
          items:
            anyOf:
            - {type: string, minLength: 1}
            - {$ref: '#/$defs/Reference'}
      sweep:
        description: Lists of values for some of the keys above. Each combination makes a tokenizer.
        type: object
        additionalProperties: false
        properties:
          split: {type: array, minItems: 1}
          digits: {type: array, minItems: 1}
          normalize: {type: array, minItems: 1}
          include: {type: array, minItems: 1}
          exclude: {type: array, minItems: 1}
          text_field: {type: array, minItems: 1}
          missing_text: {type: array, minItems: 1}
          quoting: {type: array, minItems: 1}
          vocab_size: {type: array, minItems: 1}
          algorithm: {type: array, minItems: 1}
          special_tokens: {type: array, minItems: 1}
          roles: {type: array, minItems: 1}
          reserved_tokens: {type: array, minItems: 1}
          chat_template: {type: array, minItems: 1}
          ties: {type: array, minItems: 1}
          max_token_bytes: {type: array, minItems: 1}
          balance: {type: array, minItems: 1}
          extend: {type: array, minItems: 1}
          add_tokens: {type: array, minItems: 1}
          prune: {type: array, minItems: 1}
          scripts: {type: array, minItems: 1}
          layout: {type: array, minItems: 1}
          superwords: {type: array, minItems: 1}
          max_token_words: {type: array, minItems: 1}
          superwords_across: {type: array, minItems: 1}
          min_count: {type: array, minItems: 1}
          sample: {type: array, minItems: 1}
          seed: {type: array, minItems: 1}
  PartSpec:
    type: object
    additionalProperties: false
    required: [paths]
    properties:
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      shard_bytes:
        description: About how many bytes of source files one job of the workflow reads.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      paths:
        description: The part's files, folders or globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      share:
        description: The share of the corpus's bytes that this part should weigh.
        type: [number, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?%)?$'
        exclusiveMinimum: 0
        maximum: 1
      ratio:
        description: Under parity, 2 aims at twice as many bytes per token as a part with ratio 1.
        type: [number, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?%)?$'
        exclusiveMinimum: 0
        maximum: 1000000
  PruneSpec:
    type: object
    additionalProperties: false
    required: [scripts]
    properties:
      scripts:
        description: Drop the base's tokens in these Unicode scripts, such as Cyrillic or Han.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
  DatasetEntry:
    type: object
    additionalProperties: false
    required: [tokenizer, sources]
    properties:
      encoder:
        description: Whether to use the tokenizer's own model, or the longest token at each place.
        enum: [bpe, longest_match]
      begin_of_text:
        description: A token to put before each document, or false for none.
        anyOf:
        - {const: false}
        - {type: string, minLength: 1}
      end_of_text:
        description: A token to put after each document, or false for none.
        anyOf:
        - {const: false}
        - {type: string, minLength: 1}
      allow_special: {description: Give special tokens in the text their IDs. Otherwise they are ordinary
          text., type: boolean}
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      keep:
        description: Fields of the records to copy into the Parquet files, beside the tokens.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      chat:
        description: The field of a record that holds a conversation, such as `messages`. Two fields are
          a prompt and its completion.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      tokenizer:
        description: An entry under `tokenizers`, a model folder, a tokenizer's file, or hf:ORG/NAME.
        anyOf:
        - {type: string, minLength: 1}
        - {$ref: '#/$defs/Reference'}
      sources:
        description: The files, folders or globs to encode, or a blend of named sources.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            anyOf:
            - anyOf:
              - {type: string, minLength: 1}
              - type: array
                items: {type: string, minLength: 1}
            - {$ref: '#/$defs/BlendPart'}
      chat_template:
        description: A Jinja file that renders each chat, or the text of such a template.
        anyOf:
        - {type: string, minLength: 1}
        - {type: string, minLength: 1}
      chat_date: {description: The date for a chat template that writes one., type: string, minLength: 1}
      train_on:
        description: 'What a chat''s labels cover: the assistant''s turns, its last turn, or every token.'
        enum: [assistant, last, all]
      ignore:
        description: The kinds of text to remove from each chat, if the template has no place for them.
        anyOf:
        - enum: [reasoning, tools, system, documents]
        - type: array
          items:
            enum: [reasoning, tools, system, documents]
      bad_chats:
        description: What happens to a chat that is malformed, has nothing to learn from, or does not
          fit the template.
        enum: [error, skip]
      dedup:
        description: Keep only the first of equal texts.
        enum: [exact, none]
      min_tokens:
        description: Drop the documents with fewer tokens.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 0
        maximum: 1125899906842624
      max_tokens:
        description: Drop the documents with more tokens.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
        maximum: 1125899906842624
      tokens:
        description: The number of tokens in the train set. Sources that are too small are repeated.
        type: [integer, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?[kKmMbBtT])?$'
        minimum: 1
        maximum: 1125899906842624
      validation:
        description: The share of the documents to hold out as a validation set.
        type: [number, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?%)?$'
        minimum: 0
        exclusiveMaximum: 1
      shuffle:
        description: A seed with which to shuffle the documents, or true for the seed 0.
        anyOf:
        - type: [integer, string]
          pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
          minimum: 0
        - {type: boolean}
      pack:
        description: 'Pack the documents into rows: a length, or `length`, `method`, `pad` and `too_long`.'
        anyOf:
        - type: [integer, string]
          pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
          minimum: 1
          maximum: 1048576
        - {$ref: '#/$defs/PackSpec'}
      formats:
        description: The kinds of file to write into the dataset's folder.
        anyOf:
        - enum: [parquet, bin, megatron, llmc]
        - type: array
          items:
            enum: [parquet, bin, megatron, llmc]
      shard_bytes:
        description: About how many bytes of source files one job of the workflow reads.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
  BlendPart:
    type: object
    additionalProperties: false
    required: [paths]
    properties:
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      paths:
        description: The source's files, folders or globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      share:
        description: The share of the train set's tokens that this source gives.
        type: [number, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?%)?$'
        exclusiveMinimum: 0
        maximum: 1
      chat:
        description: The field of a record that holds a conversation, such as `messages`. Two fields are
          a prompt and its completion.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
  PackSpec:
    type: object
    additionalProperties: false
    required: [length]
    properties:
      length:
        description: Pack the documents into rows of this many tokens.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
        maximum: 1048576
      method:
        description: Whether to keep documents whole, or to cut them wherever a row ends.
        enum: [best_fit, concat]
      pad: {description: 'The token that fills up a row. Without it, best_fit leaves rows shorter.', type: string,
        minLength: 1}
      too_long:
        description: What happens to a document that is longer than a row.
        enum: [split, drop, truncate, error]
  ComparisonEntry:
    type: object
    additionalProperties: false
    required: [tokenizers, holdout]
    properties:
      evaluation_bytes:
        description: How many bytes of text to measure on, shared evenly among the named texts.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      shard_bytes:
        description: About how many bytes of source files one job of the workflow reads.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
      tokenizers:
        description: The candidates. An entry's name stands for all the tokenizers that it makes.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - {$ref: '#/$defs/Reference'}
        - type: array
          items:
            anyOf:
            - {type: string, minLength: 1}
            - {$ref: '#/$defs/Reference'}
      holdout:
        description: Text to measure on. A mapping gives several texts.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            anyOf:
            - {type: string, minLength: 1}
            - type: array
              items: {type: string, minLength: 1}
      language_model: {description: 'Train a small transformer for each candidate, to rank by.', $ref: '#/$defs/LanguageModelSpec'}
  LanguageModelSpec:
    type: object
    additionalProperties: false
    required: [corpus]
    properties:
      include:
        description: In folders and archives, read only the files that match one of these globs.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      exclude:
        description: Leave out the files and folders that match one of these globs or paths.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      text_field:
        description: The field of a record that holds its text, such as `body.text`. Several are joined.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      missing_text:
        description: What happens to a record that has no text.
        enum: [error, skip]
      quoting:
        description: Whether a CSV or TSV quotes its fields, or its quotes are ordinary text.
        enum: [csv, none]
      corpus:
        description: The files, folders or globs to train on, without the holdout's.
        anyOf:
        - {type: string, minLength: 1}
        - type: array
          items: {type: string, minLength: 1}
      size:
        description: The size of the transformer.
        enum: [tiny, small, medium]
      tokens:
        description: The tokens that the first candidate trains on. The others get as many operations.
        type: [integer, string]
        pattern: '^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?(?:
          ?[kKmMbBtT])?$'
        minimum: 1
        maximum: 10000000000
      seeds:
        description: How often each candidate's model is trained, to show the noise.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
        maximum: 100
  Reference:
    type: object
    additionalProperties: false
    required: [path]
    properties:
      split:
        description: The pattern that cuts text into pre-tokens. A list of patterns is applied in turn.
        anyOf:
        - anyOf:
          - enum: [gpt2, cl100k, o200k, code, code_lines, lines, none]
          - type: object
            required: [regex]
        - type: array
          items:
            anyOf:
            - enum: [gpt2, cl100k, o200k, code, code_lines, lines, none]
            - type: object
              required: [regex]
      digits:
        description: The most digits in a pre-token, under cl100k and o200k.
        type: [integer, string]
        pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
        minimum: 1
        maximum: 3
      normalize:
        description: The Unicode normal form that text is brought into before the split.
        enum: [nfc, nfkc, none]
      path: {description: 'A model folder, a tokenizer''s file, or hf:ORG/NAME.', type: string, minLength: 1}
      special_tokens:
        description: Special tokens to add. A list takes the next IDs, and a mapping gives each its ID.
        anyOf:
        - anyOf:
          - {type: string, minLength: 1}
          - type: array
            items: {type: string, minLength: 1}
        - type: object
          additionalProperties:
            type: [integer, string]
            pattern: ^(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+(?:_[0-9]+)*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?$
            minimum: 0
            maximum: 2097150
