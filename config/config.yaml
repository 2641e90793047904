# Every section is optional. docs/interface.md lists the keys.
problems: config/problems
words: config/words

tokenizers:
  example:
    corpus: config/corpus
    vocab_size: 400
    special_tokens: ["<|endoftext|>"]
  example_code:
    corpus: config/corpus
    vocab_size: 420
    split: code
    layout: config/layouts/small.yaml
    holdout: config/holdout
    compare: [example]

datasets:
  example:
    tokenizer: example
    sources: config/corpus
    end_of_text: "<|endoftext|>"
    formats: [parquet, bin, megatron]
  apples:
    tokenizer: config/longest_match/vocab.json
    sources: config/longest_match/apples.txt
    encoder: longest_match
