"""BM25 search. Whoosh defines the ranking, and a numba kernel gives the same scores faster."""
