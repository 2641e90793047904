"""Slow, literal twins of the fast code: the rules of the docs, written out."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

import regex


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


def solve_file(path):
    header, corpus, *queries = path.read_text().splitlines()
    k = int(header.split()[1])
    return solve(bytes.fromhex(corpus), k, [bytes.fromhex(line) for line in queries[1::2]])


def split(data, pattern, separators=()):
    """The pre-tokens of a document. Separators come first, and unmatched text is kept too."""
    choices = "|".join(map(regex.escape, sorted(separators, key=len, reverse=True))) or "(?!)"
    pretokens = []
    for i, part in enumerate(regex.split(f"({choices})", data.decode(errors="surrogateescape"))):
        spans = [] if i % 2 else [match.span() for match in regex.finditer(pattern, part)]
        bounds = sorted({0, len(part), *(end for span in spans for end in span)})
        pretokens += [part[start:stop] for start, stop in pairwise(bounds)]
    return [pretoken.encode(errors="surrogateescape") for pretoken in pretokens]


def merge_pretoken(tokens, rows):
    """One pair at a time: the lowest rank, and of those the leftmost."""
    ranks = {}
    for rank, (left, right, token, _) in enumerate(rows):
        ranks.setdefault((left, right), (rank, token))
    tokens = list(tokens)
    while present := [
        (ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks
    ]:
        (_, token), at = min(present)
        tokens[at : at + 2] = [token]
    return tokens


def merge_words(text, k):
    """The merged texts in order, and the tokens that remain."""
    words, merged = [list(word) for word in text.split()], []
    for _ in range(k):
        counts = Counter(pair for word in words for pair in pairwise(word))
        if not counts:
            break
        best = min(counts, key=lambda pair: (-counts[pair], "".join(pair)))
        merged.append("".join(best))
        words = [replace(word, best, merged[-1]) for word in words]
    return merged, sorted({token for word in words for token in word})


def longest_match(text, vocab, specials=(), byte_fallback=False):
    """The IDs, or the offset at which no token fits."""
    ordinary = [t for t in vocab if not (byte_fallback and regex.fullmatch("<0x[0-9A-F]{2}>", t))]
    ids, at = [], 0
    while at < len(text):
        stop = min((found for s in specials if (found := text.find(s, at)) >= 0), default=len(text))
        if stop == at:
            token = max((s for s in specials if text.startswith(s, at)), key=len)
            ids.append(specials[token])
        elif token := max(
            (t for t in ordinary if text.startswith(t, at, stop)), key=len, default=""
        ):
            ids.append(vocab[token])
        elif byte_fallback:
            token = text[at]
            ids += [vocab[f"<0x{byte:02X}>"] for byte in token.encode(errors="surrogatepass")]
        else:
            return at
        at += len(token)
    return ids


def best_fit(lengths, row_length):
    """Rows of segments' numbers. The longest goes first, each into the fullest row with room."""
    rows = []  # The one that changed last comes first, and wins a tie.
    for segment in sorted(range(len(lengths)), key=lambda segment: -lengths[segment]):
        filled = {i: sum(lengths[each] for each in row) for i, row in enumerate(rows)}
        fitting = [i for i in filled if filled[i] + lengths[segment] <= row_length]
        row = rows.pop(max(fitting, key=filled.get)) if fitting else []
        rows.insert(0, [*row, segment])
    return sorted(rows)


def pair_counts(sequences, weights):
    counts = Counter()
    for sequence, weight in zip(sequences, weights, strict=True):
        for pair in pairwise(sequence):
            counts[pair] += weight
    return counts


def train_by_parity(parts, ratios, k, break_tie=lambda pairs, rows: min(pairs)):
    """Each part maps pre-tokens to counts. Rows of (left, right, token, count)."""
    sequences, rows, playing = (
        [list(map(list, part)) for part in parts],
        [],
        list(range(len(parts))),
    )

    def length(i, pretokens):
        return sum(
            len(pretoken) * n for pretoken, n in zip(pretokens, parts[i].values(), strict=True)
        )

    while playing and len(rows) < k:
        worst = min(
            playing, key=lambda i: length(i, parts[i]) / length(i, sequences[i]) / ratios[i]
        )
        counts = pair_counts(sequences[worst], parts[worst].values())
        if (most := max(counts.values(), default=0)) < 2:
            playing.remove(worst)
            continue
        best = break_tie([pair for pair in counts if counts[pair] == most], rows)
        rows.append((*best, 256 + len(rows), counts[best]))
        sequences = [[replace(each, best, rows[-1][2]) for each in part] for part in sequences]
    return rows


def train_superwords(pretokens, rows, k, max_words):
    """Go on from these merges, on the counts of wider pre-tokens. Returns all the rows."""
    rows, tokens = list(rows), [bytes([byte]) for byte in range(256)]
    for left, right, _, _ in rows:
        tokens.append(tokens[left] + tokens[right])
    sequences = [merge_pretoken(pretoken, rows) for pretoken in pretokens]
    for _ in range(k):
        counts = pair_counts(sequences, pretokens.values())
        words = {
            (a, b): len(regex.findall(rb"[\w\x80-\xff]+", tokens[a] + tokens[b])) for a, b in counts
        }
        allowed = [pair for pair in counts if not max_words or words[pair] <= max_words]
        best = min(allowed, key=lambda pair: (-counts[pair], pair), default=None)
        if counts[best] < 2:
            break
        rows.append((*best, len(tokens), counts[best]))
        tokens.append(tokens[best[0]] + tokens[best[1]])
        sequences = [replace(sequence, best, rows[-1][2]) for sequence in sequences]
    return rows


class NGram:
    """Interpolated absolute discounting, over add-one counts of single tokens."""

    def __init__(self, streams, vocab_size, order):
        self.vocab_size, self.order, self.followers = vocab_size, order, defaultdict(Counter)
        for stream in streams:
            for i, token in enumerate(stream):
                for length in range(min(order - 1, i) + 1):
                    self.followers[tuple(stream[i - length : i])][token] += 1

    def chance(self, before, token):
        singles = self.followers[()]
        chance = (singles[token] + 1) / (singles.total() + self.vocab_size)
        for length in range(1, min(self.order - 1, len(before)) + 1):
            if seen := self.followers[tuple(before[-length:])]:
                chance = (max(seen[token] - 0.75, 0) + 0.75 * len(seen) * chance) / seen.total()
        return chance

    def bits(self, stream):
        befores = (stream[max(i - self.order, 0) : i] for i in range(len(stream)))
        return [-math.log2(self.chance(*each)) for each in zip(befores, stream, strict=True)]


def character_starts(data):
    return [at for at, byte in enumerate(data) if byte & 0xC0 != 0x80]


def origins(earlier, edits):
    """For each byte of an edited text, its span in the `earlier` text. An edit is (a, b, new)."""
    found, at, bounds = [], 0, [*character_starts(earlier), len(earlier)]
    for start, stop, new in edits:
        found += [(i, i + 1) for i in range(at, start)]
        old = [span for span in pairwise(bounds) if start <= span[0] < max(stop, start + 1)]
        found += [
            old[min(len(character_starts(new[: i + 1])), len(old)) - 1] for i in range(len(new))
        ]
        at = stop
    return found + [(i, i + 1) for i in range(at, len(earlier))]


def character_span(data, start, end):
    """The characters that a span of bytes touches."""
    return len(character_starts(data[: start + 1])) - 1, len(character_starts(data[:end]))


def cuttings(data, tokens):
    """Every way to cut the bytes into tokens."""
    if not data:
        return [[]]
    heads = [data[:n] for n in range(1, len(data) + 1) if data[:n] in tokens]
    return [[head, *rest] for head in heads for rest in cuttings(data[len(head) :], tokens)]


def expected_uses(counts, probabilities):
    """Unigram's E-step: each token's uses, with each cutting weighted by its probability."""
    uses = dict.fromkeys(probabilities, 0.0)
    for pretoken, count in counts.items():
        ways = cuttings(pretoken, probabilities)
        weights = [math.prod(map(probabilities.get, way)) for way in ways]
        for way, weight in zip(ways, weights, strict=True):
            for token in way:
                uses[token] += count * weight / sum(weights)
    return uses


def best_cutting(data, probabilities, without=None):
    ways = (way for way in cuttings(data, probabilities) if without not in way)
    return max(ways, key=lambda way: math.prod(map(probabilities.get, way)))


def train_unigram(counts, candidates, size):
    """Two steps of EM, and then keep the best four fifths, until `size` tokens are left."""

    def shares(uses):
        total = sum(max(each, 1 / 16) for each in uses.values())
        return {token: max(each, 1 / 16) / total for token, each in uses.items()}

    uses = dict.fromkeys(sorted(candidates), 0)
    while True:
        for _ in range(2):
            uses = expected_uses(counts, shares(uses))
        if len(uses) <= size:
            return shares(uses)
        known = shares(uses)
        losses = {t: n * (len(best_cutting(t, known, t)) - 1) for t, n in uses.items() if t[1:]}
        ranked = sorted(uses, key=lambda token: -losses.get(token, math.inf))
        uses = {token: uses[token] for token in sorted(ranked[: max(len(uses) * 4 // 5, size)])}
