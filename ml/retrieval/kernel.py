"""Exact top-k BM25 by scanning bytes.

Sentences are short and full of common words, so skipping through postings gains little. Instead
each term's score in a document is kept as one byte, rounded up, so a sum of bytes bounds the
document's score from above. Common terms have a dense row of bytes, and rare ones a list of
postings. Only a document whose bound beats the k-th best score so far is scored exactly.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from ml.retrieval import lanes

BLOCK = 16_384  # documents scanned by a group of queries while their bytes are in cache
GROUP = 512  # queries
STEPS = 4  # a byte counts quarters of a point


class Postings(NamedTuple):
    """An index's arrays. Punctuation is listed with its document, and scores nothing."""

    document_offsets: np.ndarray  # [documents + 1], into the next two
    document_terms: np.ndarray  # each document's distinct tokens
    document_scores: np.ndarray  # and the exact score of each
    dense_rows: np.ndarray  # [terms]: a common term's row in `dense`, else -1
    dense: np.ndarray  # [blocks, common terms, BLOCK] bytes
    dense_peaks: np.ndarray  # [blocks, common terms]: the largest of those bytes
    rare_offsets: np.ndarray  # [terms + 1], into the next two
    rare_documents: np.ndarray  # each rare term's documents, ascending
    rare_bytes: np.ndarray


@njit(cache=True, nogil=True)
def invert(
    offsets: np.ndarray,
    terms: np.ndarray,
    scores: np.ndarray,
    dense_rows: np.ndarray,
    rare_offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each document's scores as bytes by term: `dense`, `rare_documents` and `rare_bytes`."""
    documents = len(offsets) - 1
    common = (dense_rows >= 0).sum()
    dense = np.zeros((-(-documents // BLOCK), common, BLOCK), np.uint8)
    rare_documents = np.empty(rare_offsets[-1], np.uint32)
    rare_bytes = np.empty(rare_offsets[-1], np.uint8)
    ends = rare_offsets.copy()
    for document in range(documents):
        for place in range(offsets[document], offsets[document + 1]):
            term, byte = terms[place], min(int(np.ceil(scores[place] * STEPS)), 255)
            if dense_rows[term] >= 0:
                dense[document // BLOCK, dense_rows[term], document % BLOCK] = byte
            elif byte:
                rare_documents[ends[term]], rare_bytes[ends[term]] = document, byte
                ends[term] += 1
    return dense, rare_documents, rare_bytes


@njit(cache=True, nogil=True)
def distinct(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row as a set: its distinct values ascending, their counts, and the new offsets."""
    kept, counts = np.empty(len(values), np.uint32), np.empty(len(values), np.uint32)
    new_offsets = np.zeros(len(offsets), np.int64)
    end = 0
    for row in range(len(offsets) - 1):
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
        new_offsets[row + 1] = end
    return kept[:end], counts[:end], new_offsets


@njit(inline="always")
def _floor(score: float) -> np.uint8:
    """The byte sum that a document must exceed to beat `score`. A sum of 255 may hide more."""
    return np.uint8(min(int(score * STEPS), 254))


@njit(cache=True, nogil=True)
def top_k(
    index: Postings, terms: np.ndarray, offsets: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Documents and scores, each [queries, k], best first. A tie goes to the earlier document.

    Queries are sets, as `distinct` makes them. Places beyond the last match hold -1 and 0.
    """
    queries, documents = len(offsets) - 1, len(index.document_offsets) - 1
    known = len(index.dense_rows)
    best = np.full((queries, k), -1, np.int32)
    best_scores = np.zeros((queries, k), np.float32)
    asked = np.zeros(known, np.float32)  # 1 for each term of the query in hand
    cursors = np.zeros(len(terms), np.uint64)  # how far each query term's postings are read
    for place, term in enumerate(terms):
        if term < known:
            cursors[place] = index.rare_offsets[term]
    sums, bounds = np.zeros(BLOCK, np.uint8), np.empty(lanes.WIDTH, np.uint8)
    starts = np.empty(index.dense.shape[1], np.int64)  # of the query's dense rows in this block

    for group in range(0, queries, GROUP):
        for block in range(len(index.dense)):
            first = block * BLOCK
            last = min(first + BLOCK, documents)
            for query in range(group, min(group + GROUP, queries)):
                common, reach = 0, 0  # reach: the most that dense rows can add
                for place in range(offsets[query], offsets[query + 1]):
                    term = terms[place]
                    if term >= known:
                        break
                    asked[term] = 1
                    row = index.dense_rows[term]
                    if row >= 0:
                        starts[common] = (block * len(starts) + row) * BLOCK
                        reach += index.dense_peaks[block, row]
                        common += 1
                        continue
                    at, end = cursors[place], np.uint64(index.rare_offsets[term + 1])
                    while at < end and index.rare_documents[at] < last:
                        lane = index.rare_documents[at] & np.uint32(BLOCK - 1)
                        sums[lane] = min(np.uint32(sums[lane]) + index.rare_bytes[at], 255)
                        at += np.uint64(1)
                    cursors[place] = at

                threshold = best_scores[query, k - 1]
                floor = _floor(threshold)
                for start in range(0, last - first, lanes.WIDTH):
                    vector = lanes.load(sums, start)
                    lanes.store(sums, start, lanes.zeros())
                    if floor >= reach and not lanes.any_above(vector, floor - reach):
                        continue
                    for row in range(common):
                        vector = lanes.add(vector, lanes.load(index.dense, starts[row] + start))
                    if not lanes.any_above(vector, floor):
                        continue
                    lanes.store(bounds, 0, vector)
                    for part in range(0, lanes.WIDTH, lanes.MASK_WIDTH):
                        mask = lanes.mask_above(bounds, part, floor)
                        while mask:
                            document = first + start + part + lanes.lowest_bit(mask)
                            mask &= mask - 1
                            score = np.float32(0)
                            for at in range(
                                np.uint64(index.document_offsets[document]),
                                np.uint64(index.document_offsets[document + 1]),
                            ):
                                score += asked[index.document_terms[at]] * index.document_scores[at]
                            if score > threshold:
                                rank = k - 1
                                while rank and best_scores[query, rank - 1] < score:
                                    best_scores[query, rank] = best_scores[query, rank - 1]
                                    best[query, rank] = best[query, rank - 1]
                                    rank -= 1
                                best_scores[query, rank], best[query, rank] = score, document
                                threshold = best_scores[query, k - 1]
                                floor = _floor(threshold)

                for place in range(offsets[query], offsets[query + 1]):
                    if terms[place] < known:
                        asked[terms[place]] = 0
    return best, best_scores


@njit(cache=True, nogil=True)
def jaccard(
    index: Postings, terms: np.ndarray, offsets: np.ndarray, documents: np.ndarray
) -> np.ndarray:
    """The overlap of each query's token set with each of its documents'; NaN for document -1."""
    overlap = np.full(documents.shape, np.nan)
    asked = np.zeros(len(index.dense_rows) + 1, np.int32)  # unknown tokens share the last place
    for query in range(len(documents)):
        tokens = np.minimum(terms[offsets[query] : offsets[query + 1]], len(asked) - 1)
        asked[tokens] = 1
        for rank, document in enumerate(documents[query]):
            if document >= 0:
                start, end = index.document_offsets[document], index.document_offsets[document + 1]
                shared = 0
                for at in range(start, end):
                    shared += asked[index.document_terms[at]]
                overlap[query, rank] = shared / (len(tokens) + end - start - shared)
        asked[tokens] = 0
    return overlap
