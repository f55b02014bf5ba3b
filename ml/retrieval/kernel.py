"""Exact top-k BM25, by bounds that narrow: a chunk's, an octet's, a document's, and then its score.

Sentences are short and full of common words, so skipping through postings gains little. Instead
each bound is a sum of the bytes that postings.py lays out, added a vector at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ml.retrieval import lanes
from ml.retrieval.compiler import compiled
from ml.retrieval.postings import BLOCK, CHUNK, STEPS, Postings

GROUP = 4096  # queries that scan a block in turn, while it is in cache
_WAITING = 16  # candidates that are scored together, so that their reads from memory overlap
_LAST = 2**32 - 1  # a hit is one integer: its score's bits, above this less its sentence


# These raise nothing and allocate nothing. Counting references to arrays took most of their time.
_inlined = njit(forceinline=True, error_model="numpy", _nrt=False)


class _Scratch(NamedTuple):
    """Of one query in one block. The first four are all zeros between queries."""

    asked: np.ndarray  # [terms]: 1 for each of the query's
    sums: np.ndarray  # [BLOCK]: each document's bytes from the terms' lists
    peaks: np.ndarray  # [chunks]: the largest of those
    term_peaks: np.ndarray  # [chunks]: the same, among the documents of the term in hand
    touched: np.ndarray  # the places in `sums` that are not zero
    rows: np.ndarray  # the query's, numbered through all blocks
    reach: np.ndarray  # [chunks]: bounds
    bounds: np.ndarray  # [CHUNK]: of one chunk's documents
    candidates: np.ndarray  # each is a document, above the byte of its bound


@_inlined
def _floor(hit: int) -> np.uint8:
    """The bound that a document must exceed to tie with `hit`. A sum of 255 may hide more."""
    score = np.uint32(hit >> 32).view(np.float32)
    return np.uint8(min(max(int(np.ceil(score * STEPS)) - 1, 0), 254))


@_inlined
def _add_list(
    index: Postings, term: int, at: np.uint64, block: int, work: _Scratch, touched: int
) -> tuple[np.uint64, int]:
    """Adds a term's list, from `at` to the block's end. Returns how far it came, and `touched`."""
    end, peak, before = np.uint64(index.list_offsets[term + 1]), 0, np.uint16(0)
    while at < end and index.list_documents[at] < (block + 1) * BLOCK:
        place = np.uint16(index.list_documents[at])  # in the block
        # In a chunk, the lanes run through each octet's first document, and then each one's second.
        lane = np.uint16(place & -CHUNK | place % 8 * lanes.OCTETS | place % CHUNK // 8)
        work.touched[np.uint64(touched)] = lane
        touched += work.sums[lane] == 0
        work.sums[lane] = total = min(np.int64(work.sums[lane]) + index.list_bytes[at], 255)
        # The peak is carried along, because reading it back would wait for the last write.
        chunk = np.uint16(lane // np.uint16(CHUNK))
        peak, before = max(total, peak * (chunk == before)), chunk
        work.term_peaks[chunk] = peak
        at += np.uint64(1)
    if peak:
        for each in range(lanes.WIDTH):
            work.peaks[each] = max(work.peaks[each], work.term_peaks[each])
        lanes.store(work.term_peaks, 0, lanes.zeros())
    return at, touched


@_inlined
def _add_rows(index: Postings, chunk: int, rows: int, work: _Scratch, vector: Any) -> Any:
    for row in range(rows):
        at = work.rows[row] * lanes.WIDTH + chunk
        vector = lanes.add_where(vector, index.row_bits, index.row_bytes, at)
    return vector


@_inlined
def _scan_chunk(
    index: Postings, block: int, chunk: int, rows: int, floor: int, work: _Scratch, waiting: int
) -> int:
    """Adds the documents that are bounded above `floor` to the `waiting` candidates."""
    vector = lanes.load(work.sums, chunk * CHUNK)
    if not lanes.any_above(_add_rows(index, chunk, rows, work, lanes.octets(vector)), floor):
        return waiting
    vector = _add_rows(index, chunk, rows, work, vector)
    if lanes.any_above(lanes.octets(vector), floor):
        lanes.store(work.bounds, 0, vector)
        for part in range(0, CHUNK, lanes.MASK_WIDTH):
            mask = lanes.mask_above(work.bounds, part, floor)
            while mask:
                lane, mask = part + lanes.lowest_bit(mask), mask & mask - 1
                bit, octet = divmod(lane, lanes.OCTETS)
                document = block * BLOCK + chunk * CHUNK + octet * 8 + bit
                lanes.prefetch(index.document_offsets, document)
                lanes.prefetch(index.member_offsets, document)
                work.candidates[waiting] = document << 8 | work.bounds[lane]
                waiting += 1
    return waiting


@_inlined
def _score(index: Postings, work: _Scratch, waiting: int, hits: np.ndarray) -> None:
    """Puts the candidates' sentences among the `hits`, which ascend, where they belong."""
    offsets = index.document_offsets
    for place in range(waiting):
        document = work.candidates[place] >> 8
        lanes.prefetch(index.members, index.member_offsets[document])
        for at in (offsets[document], offsets[document + 1]):
            lanes.prefetch(index.document_terms, at)
            lanes.prefetch(index.document_scores, at)
    for place in range(waiting):
        if work.candidates[place] & 255 <= _floor(hits[0]):
            continue
        document, score = work.candidates[place] >> 8, np.float32(0)
        for at in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            score += np.float32(work.asked[index.document_terms[at]]) * index.document_scores[at]
        highest = np.int64(np.float32(score).view(np.uint32)) << 32 | _LAST
        for member in range(index.member_offsets[document], index.member_offsets[document + 1]):
            hit = highest - index.members[member]
            if hit < hits[0]:
                break
            for rank in range(len(hits) - 1):  # with no branch, so that it is vectorised
                hits[rank] = min(max(hits[rank], hit), hits[rank + 1])


@_inlined
def _scan_block(index: Postings, block: int, rows: int, work: _Scratch, hits: np.ndarray) -> None:
    vector = lanes.load(work.peaks, 0)
    lanes.store(work.peaks, 0, lanes.zeros())
    for row in range(rows):
        vector = lanes.add(vector, lanes.load(index.row_bytes, work.rows[row] * lanes.WIDTH))
    lanes.store(work.reach, 0, vector)
    # The first block's likeliest chunks go first, so that the floor rises early.
    highest, waiting, floor = 0 if block else np.int64(max(work.reach)), 0, _floor(hits[0])
    for halvings in range(0 if block else 3, -1, -1):
        least = np.uint8(highest - (highest >> halvings))
        for part in range(0, lanes.WIDTH, lanes.MASK_WIDTH):
            mask = lanes.mask_above(work.reach, part, max(floor, least))
            while mask:
                chunk, mask = part + lanes.lowest_bit(mask), mask & mask - 1
                work.reach[chunk] = 0
                waiting = _scan_chunk(index, block, chunk, rows, floor, work, waiting)
                if waiting >= _WAITING:
                    _score(index, work, waiting, hits)
                    waiting, floor = 0, _floor(hits[0])
    _score(index, work, waiting, hits)


@compiled
def top_k(
    index: Postings, terms: np.ndarray, offsets: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sentences and scores, each [queries, k], best first. A tie goes to the earlier sentence.

    Queries are sets, as `distinct` makes them. Places beyond the last match hold -1 and 0.
    """
    queries, known = len(offsets) - 1, len(index.term_rows)
    blocks, rows_a_block = index.row_bytes.shape[:2]
    hits = np.zeros((queries, k + 1), np.int64)
    hits[:, k] = np.iinfo(np.int64).max
    cursors = index.list_offsets[np.minimum(terms, known)].astype(np.uint64)
    ends = offsets[1:].copy()  # of each query's known terms, which come first
    for query in range(queries):
        ends[query] -= (terms[offsets[query] : ends[query]] >= known).sum()
    work = _Scratch(
        np.zeros(known, np.uint8),
        np.zeros(BLOCK, np.uint8),
        np.zeros(lanes.WIDTH, np.uint8),
        np.zeros(lanes.WIDTH, np.uint8),
        np.empty(BLOCK + 1, np.uint16),
        np.empty(rows_a_block + 1, np.int64),
        np.empty(lanes.WIDTH, np.uint8),
        np.empty(CHUNK, np.uint8),
        np.empty(_WAITING + CHUNK, np.int64),
    )
    for group in range(0, queries, GROUP):
        for block in range(blocks):
            for query in range(group, min(group + GROUP, queries)):
                rows = touched = 0
                for at in range(offsets[query], ends[query]):
                    term = terms[at]
                    work.asked[term] = 1
                    for level in range(2):
                        work.rows[rows] = block * rows_a_block + index.term_rows[term, level]
                        rows += index.term_rows[term, level] >= 0
                    cursors[at], touched = _add_list(index, term, cursors[at], block, work, touched)
                _scan_block(index, block, rows, work, hits[query])
                for at in range(touched):
                    work.sums[work.touched[at]] = 0
                for at in range(offsets[query], ends[query]):
                    work.asked[terms[at]] = 0
    ranked = hits[:, :k][:, ::-1]
    scores = (ranked >> 32).astype(np.uint32).view(np.float32)
    return (_LAST - (ranked & _LAST)).astype(np.int32), scores


@compiled
def jaccard(
    index: Postings, terms: np.ndarray, offsets: np.ndarray, sentences: np.ndarray
) -> np.ndarray:
    """The overlap of each query's token set with each of its sentences'; NaN for sentence -1."""
    overlap = np.full(sentences.shape, np.nan)
    asked = np.zeros(len(index.term_rows) + 1, np.int32)  # unknown tokens share the last place
    for query in range(len(sentences)):
        tokens = np.minimum(terms[offsets[query] : offsets[query + 1]], len(asked) - 1)
        asked[tokens] = 1
        for rank, sentence in enumerate(sentences[query]):
            if sentence >= 0:
                document = index.documents[sentence]
                start, end = index.document_offsets[document], index.document_offsets[document + 1]
                shared = 0
                for at in range(start, end):
                    shared += asked[index.document_terms[at]]
                overlap[query, rank] = shared / (len(tokens) + end - start - shared)
        asked[tokens] = 0
    return overlap
