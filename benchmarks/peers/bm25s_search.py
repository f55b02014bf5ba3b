"""Times bm25s on ready-made tokens: DOCUMENTS.json QUERIES TOP."""

import json
import sys
import time
from pathlib import Path

import bm25s

documents = json.loads(Path(sys.argv[1]).read_bytes())
queries = [list(dict.fromkeys(document)) for document in documents[: int(sys.argv[2])]]
options = {"k": int(sys.argv[3]), "n_threads": 1, "show_progress": False}

engine = bm25s.BM25(k1=1.2, b=0.75, backend="numba")
engine.index(documents, show_progress=False)
engine.retrieve(queries[:10], **options)  # numba compiles here
started = time.perf_counter()
rows, _ = engine.retrieve(queries, **options)
print(json.dumps({"rate": len(queries) / (time.perf_counter() - started), "rows": rows.tolist()}))
