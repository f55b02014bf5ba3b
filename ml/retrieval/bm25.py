"""Whoosh's BM25F for one field, a function for each part."""

import numpy as np

K1, B = 1.2, 0.75

# Whoosh keeps a length in one byte, as the next value up on this curve.
_STORED_LENGTHS = np.round((1.033 ** np.arange(256) - 1) * 27)


def stored_length(length: np.ndarray) -> np.ndarray:
    return _STORED_LENGTHS[np.searchsorted(_STORED_LENGTHS, length).clip(max=255)]


def inverse_document_frequency(holding: np.ndarray, documents: int) -> np.ndarray:
    return np.log(documents / (holding + 1)) + 1


def length_norms(lengths: np.ndarray) -> np.ndarray:
    """How much each document's length damps its terms. The average length is exact."""
    return K1 * (1 - B + B * stored_length(lengths) / (lengths.mean() or 1))


def term_score(idf: np.ndarray, count: np.ndarray, length_norm: np.ndarray) -> np.ndarray:
    return idf * count * (K1 + 1) / (count + length_norm)
