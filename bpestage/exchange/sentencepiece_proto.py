"""The field and enum numbers of sentencepiece_model.proto."""

PIECES, TRAINER, NORMALIZER = 1, 2, 3

# A piece's fields, and its types.
TEXT, SCORE, TYPE = 1, 2, 3
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

# The trainer's fields. A role has its token's field, and that field's default.
MODEL_TYPE, VOCAB_SIZE, SPACE_AS_SUFFIX, BYTE_FALLBACK, UNKNOWN_SURFACE = 3, 4, 24, 35, 44
MODEL_TYPES = {1: "Unigram", 2: "BPE", 3: "Word", 4: "Char"}
ROLES = {"unk": (45, "<unk>"), "bos": (46, "<s>"), "eos": (47, "</s>"), "pad": (48, "<pad>")}

# The normalizer's fields.
CHARACTER_MAP, ADDS_PREFIX, REMOVES_SPACES, ESCAPES_SPACES = range(2, 6)
