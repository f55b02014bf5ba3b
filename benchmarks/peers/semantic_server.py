"""Semantic search behind FastAPI, in batches of the requests that are waiting.

usage: python semantic_server.py ENCODER PAIRS.json
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

import faiss
import uvicorn
from fastapi import FastAPI, Request
from sentence_transformers import SentenceTransformer

encoder, app = SentenceTransformer(sys.argv[1], device="cpu"), FastAPI()
contexts, responses = json.loads(Path(sys.argv[2]).read_bytes())
known = dict(zip(contexts, responses, strict=True))
replies, vectors = [*known.values()], encoder.encode([*known], normalize_embeddings=True)
index = faiss.IndexFlatIP(vectors.shape[1])
index.add(vectors)
waiting: asyncio.Queue[tuple[str, asyncio.Future[str]]] = asyncio.Queue()


def search(texts: list[str]) -> list[str]:
    found = index.search(encoder.encode(texts, normalize_embeddings=True), 1)[1]
    return [replies[row] for row in found[:, 0]]


async def answer_batches() -> None:
    while True:
        batch = [await waiting.get(), *(waiting.get_nowait() for _ in range(waiting.qsize()))]
        texts, futures = zip(*batch, strict=True)
        for future, text in zip(futures, await asyncio.to_thread(search, [*texts]), strict=True):
            future.set_result(text)


@app.post("/reply")
async def reply(request: Request) -> dict[str, str]:
    """By the message alone, which is the least work."""
    waiting.put_nowait(((await request.json())["context"], future := asyncio.Future[str]()))
    return {"reply": await future}


async def main() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=60))
    await asyncio.gather(answer_batches(), server.serve([listener]))


asyncio.run(main())
