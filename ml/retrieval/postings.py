"""An index's arrays, and how they are laid out for the search in kernel.py.

Each score is also kept as a byte, rounded up, so a sum of bytes bounds a document's score from
above. A rare term lists its documents' bytes. A common one has a row of bits, one a document, and
a single byte for each chunk of documents. That byte is tight because a chunk's documents are of
one length. What a repeated term scores beyond it goes to a second row, or to the term's list.
"""

from typing import NamedTuple

import numpy as np

from ml.data.ragged import Ragged, offsets_of
from ml.retrieval import bm25, lanes
from ml.retrieval.compiler import compiled

CHUNK = lanes.WIDTH  # documents: a vector holds a byte for each
BLOCK = CHUNK * lanes.WIDTH  # documents: a vector holds a byte for each of their chunks
STEPS = 4  # a byte counts quarters of a point
_COMMON = 1 / 256  # a term in more than this share of the documents gets a row
_SORTED_BY = 32  # the commonest terms, by which documents of one length are grouped


class Postings(NamedTuple):
    """Equal sentences are one *document*. Punctuation is listed with it, and scores nothing."""

    documents: np.ndarray  # [sentences]: each one's document; -1 if it is hidden
    member_offsets: np.ndarray  # [documents + 1], into the next
    members: np.ndarray  # each document's sentences, ascending
    document_offsets: np.ndarray  # [documents + 1], into the next two
    document_terms: np.ndarray  # each document's distinct tokens
    document_scores: np.ndarray  # and the exact score of each
    term_rows: np.ndarray  # [terms, 2]: the rows of a term and of its repeats, else -1
    row_bits: np.ndarray  # [blocks, rows, BLOCK / 8]
    row_bytes: np.ndarray  # [blocks, rows, BLOCK / CHUNK]
    list_offsets: np.ndarray  # [terms + 1], into the next two
    list_documents: np.ndarray  # ascending for each term
    list_bytes: np.ndarray


def lay_out(sentences: Ragged, searchable: np.ndarray, hidden: np.ndarray | None) -> Postings:
    """From sentences of term ids, commonest first, and which of those ids are words.

    A `hidden` sentence counts in the terms' weights, but is never found.
    """
    lengths, holding, keys = _survey(sentences.values, sentences.offsets, searchable)
    keys |= bm25.stored_length(lengths).clip(max=255).astype(np.uint64) << np.uint64(56)
    members = keys.argsort(kind="stable").astype(np.int32)
    if hidden is not None:
        members = members[~hidden[members]]
    groups = Ragged(members, _equal_runs(sentences.values, sentences.offsets, members))
    groups = groups.take(_sample_first(len(groups)))
    documents = np.full(len(sentences), -1, np.int32)
    documents[groups.values] = np.arange(len(groups), dtype=np.int32).repeat(
        np.diff(groups.offsets)
    )

    first = groups.values[groups.offsets[:-1]]
    terms, counts, offsets = distinct(sentences.values, sentences.offsets, first)
    idf = bm25.inverse_document_frequency(holding, len(sentences)) * searchable
    norms, scores = bm25.length_norms(lengths)[first], np.empty(len(terms), np.float32)
    sizes = np.zeros((len(searchable), 2), np.int64)  # documents that hold a term, and repeat it
    for start in range(0, len(first), BLOCK):  # in parts, since the formula works in float64
        ends = offsets[start : start + BLOCK + 1]
        part, norm = slice(ends[0], ends[-1]), norms[start : start + BLOCK].repeat(np.diff(ends))
        scores[part] = bm25.term_score(idf[terms[part]], counts[part], norm)
        np.add.at(sizes[:, 0], terms[part], 1)
        np.add.at(sizes[:, 1], terms[part][counts[part] > 1], 1)

    sizes *= searchable[:, None]
    common = sizes > _COMMON * len(first)
    rows = np.where(common, common.cumsum().reshape(-1, 2) - 1, -1).astype(np.int32)
    list_offsets = offsets_of((sizes * ~common).max(axis=1))
    bits, row_bytes, *lists = _invert(offsets, terms, counts, scores, rows, list_offsets)
    forward = documents, groups.offsets, groups.values, offsets, terms, scores
    postings = Postings(*forward, rows, bits, row_bytes, list_offsets, *lists)
    for array in postings:  # as memory-mapped arrays are, so that numba compiles once for both
        array.flags.writeable = False
    return postings


def _sample_first(documents: int) -> np.ndarray:
    """An order whose first block is a fair sample of chunks: its best rule out most of the rest."""
    order = np.arange(documents)
    chunks = order[: documents - documents % CHUNK].reshape(-1, CHUNK)
    later = np.random.default_rng(0).permutation(len(chunks)) >= BLOCK // CHUNK
    chunks[:] = chunks[later.argsort(kind="stable")]
    return order


@compiled
def _survey(
    values: np.ndarray, offsets: np.ndarray, searchable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sentence's length in words, how many sentences hold each term, and sorting keys.

    A key has a bit for each of the commonest words, above 24 bits of the sentence's hash.
    """
    lengths, keys = np.zeros(len(offsets) - 1, np.int32), np.zeros(len(offsets) - 1, np.uint64)
    holding, last_in = np.zeros(len(searchable), np.int64), np.full(len(searchable), -1, np.int32)
    ranks = searchable.cumsum()
    for sentence in range(len(lengths)):
        flags = hashed = 0
        for term in values[offsets[sentence] : offsets[sentence + 1]]:
            hashed = (hashed + term + 1) * 0x9E3779B1 & 0xFFFFFF
            if searchable[term]:
                lengths[sentence] += 1
                holding[term] += last_in[term] != sentence
                last_in[term] = sentence
                if ranks[term] <= _SORTED_BY:
                    flags |= 1 << _SORTED_BY - ranks[term]
        keys[sentence] = flags << 24 | hashed
    return lengths, holding, keys


@compiled
def _equal_runs(values: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The offsets, into `order`, of each run of equal sentences."""
    starts, before = np.ones(len(order) + 1, np.bool_), values[:0]
    for place, sentence in enumerate(order):
        tokens = values[offsets[sentence] : offsets[sentence + 1]]
        starts[place] = not (place and np.array_equal(tokens, before))
        before = tokens
    return np.flatnonzero(starts)


@compiled
def distinct(
    values: np.ndarray, offsets: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each of `rows` as a set: its distinct values ascending, their counts, and the new offsets."""
    kept, counts = np.empty(len(values), np.uint32), np.empty(len(values), np.uint16)
    new_offsets = np.zeros(len(rows) + 1, np.int64)
    end = 0
    for number, row in enumerate(rows):
        start = end
        for value in values[offsets[row] : offsets[row + 1]]:
            place = end
            while place > start and kept[place - 1] > value:
                place -= 1
            if place > start and kept[place - 1] == value:
                counts[place - 1] += 1
                continue
            for later in range(end, place, -1):
                kept[later], counts[later] = kept[later - 1], counts[later - 1]
            kept[place], counts[place] = value, 1
            end += 1
        new_offsets[number + 1] = end
    return kept[:end], counts[:end], new_offsets


@compiled
def _invert(
    offsets: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    scores: np.ndarray,
    term_rows: np.ndarray,
    list_offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`row_bits`, `row_bytes`, `list_documents` and `list_bytes`."""
    documents, rows = len(offsets) - 1, (term_rows >= 0).sum()
    bits = np.zeros((-(-documents // BLOCK), rows, BLOCK // 8), np.uint8)
    row_bytes = np.zeros((len(bits), rows, BLOCK // CHUNK), np.uint8)
    listed, list_bytes = np.empty(list_offsets[-1], np.uint32), np.empty(list_offsets[-1], np.uint8)
    ends = list_offsets.copy()
    for document in range(documents):
        block, lane = divmod(document, BLOCK)
        for place in range(offsets[document], offsets[document + 1]):
            term, left = terms[place], min(int(np.ceil(scores[place] * STEPS)), 255)
            if not left:
                continue
            for level, row in enumerate(term_rows[term]):
                if row < 0:
                    listed[ends[term]], list_bytes[ends[term]] = document, left
                    ends[term] += 1
                    break
                bits[block, row, lane // 8] |= 1 << lane % 8
                chunks = row_bytes[block, row]
                if level or counts[place] == 1:
                    chunks[lane // CHUNK] = max(chunks[lane // CHUNK], left)
                    break
                left -= min(left - 1, chunks[lane // CHUNK])
    return bits, row_bytes, listed, list_bytes
