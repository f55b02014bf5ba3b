"""Times a peer's search over ready-made tokens: PEER FOLDER THREADS.

It indexes once. Then each line of its input asks for a round, and it prints that round's rates.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import bm25s
import numpy as np
import tantivy

Search = Callable[[list[list[str]]], list[list[int]]]
name, folder, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
documents, queries, top, alone = json.loads((folder / "task.json").read_bytes())


def with_bm25s() -> Search:
    options = {"k": top, "n_threads": threads, "show_progress": False}
    engine = bm25s.BM25(k1=1.2, b=0.75, backend="numba")
    engine.index(documents, show_progress=False)
    # Its own formula weighs rare words differently. Given Whoosh's weights, it must score as we do.
    weights = np.load(folder / "weights.npz")
    engine.scores |= {part: weights[part] for part in ("data", "indices", "indptr")}
    engine.vocab_dict = json.loads((folder / "terms.json").read_bytes())
    np.save(folder / "scores.npy", engine.retrieve(queries, **options)[1])
    return lambda some: engine.retrieve(some, **options)[0].tolist()


def with_tantivy() -> Search:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("text", tokenizer_name="whitespace", index_option="freq")
    index = tantivy.Index(schema := builder.build())
    writer = index.writer(heap_size=10**9, num_threads=1)  # one segment, in the documents' order
    for document in documents:
        writer.add_document(tantivy.Document(text=" ".join(document)))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(query: list[str]) -> list[int]:
        terms = [tantivy.Query.term_query(schema, "text", word, "freq") for word in query]
        either = tantivy.Query.boolean_query([(tantivy.Occur.Should, term) for term in terms])
        return [address.doc for _, address in searcher.search(either, top, count=False).hits]

    return lambda some: [*map(search, some)]


search = {"bm25s": with_bm25s, "tantivy": with_tantivy}[name]()
print(json.dumps(search(queries[:alone])), flush=True)
for _ in sys.stdin:
    started = time.perf_counter()
    search(queries)
    middle = time.perf_counter()
    for query in queries[:alone]:
        search([query])
    rates = len(queries) / (middle - started), alone / (time.perf_counter() - middle)
    print(json.dumps(rates), flush=True)
