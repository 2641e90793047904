"""Slow, literal twins of the fast code: the rules of the docs, written out."""

from collections import Counter
from itertools import pairwise


def replace(tokens, pair, token):
    result, i = [], 0
    while i < len(tokens):
        hit = tuple(tokens[i : i + 2]) == pair
        result.append(token if hit else tokens[i])
        i += 1 + hit
    return result


def train(sequences, k, weights=None, alphabet=256, max_size=None):
    """Rows of (left, right, token, count), and the merged sequences."""
    sequences, rows, size = [list(each) for each in sequences], [], [1] * alphabet
    for token in range(alphabet, alphabet + k):
        counts = Counter()
        for sequence, weight in zip(sequences, weights or [1] * len(sequences), strict=True):
            for left, right in pairwise(sequence):
                if max_size is None or size[left] + size[right] <= max_size:
                    counts[left, right] += weight
        best = min(counts, key=lambda pair: (-counts[pair], pair), default=None)
        if best is None or counts[best] < 2:
            break
        rows.append((*best, token, counts[best]))
        size.append(size[best[0]] + size[best[1]])
        sequences = [replace(sequence, best, token) for sequence in sequences]
    return rows, sequences


def encode(tokens, rows):
    """While any pair of the table is present, replace all of the earliest one."""
    tokens = list(tokens)
    while row := next((row for row in rows if row[:2] in set(pairwise(tokens))), None):
        tokens = replace(tokens, row[:2], row[2])
    return tokens


def fold(rows, corpus_tokens, query_tokens):
    words = [len(rows), *(operand for row in rows for operand in row[:2])]
    words += [len(corpus_tokens), *corpus_tokens, len(query_tokens)]
    for tokens in query_tokens:
        words += [len(tokens), *tokens]
    value = 0xCBF29CE484222325
    for word in words:
        value = (value ^ word) * 0x100000001B3 % 2**64
    return value


def solve(corpus, k, queries):
    rows, (tokens,) = train([corpus], k)
    return fold(rows, tokens, [encode(query, rows) for query in queries])
