"""The HTTP interface. docs/serving.md describes it."""

import asyncio
from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException as AnyHTTPException

from ml.responder import MAX_CONTEXT_CHARACTERS, Reply
from ml.runtime import UserError
from ml.text.diff import word_diff
from pipeline.serving.batcher import Batcher, Busy, Wish
from pipeline.serving.follower import Follower

MAX_BYTES, MAX_CONTEXTS, MAX_TOP, MAX_FACTS = 1_000_000, 256, 20, 200
_Name = Annotated[str, Field(max_length=100)]
_Context = Annotated[str, Field(max_length=MAX_CONTEXT_CHARACTERS)]
_PAGE_POLICY = "default-src 'unsafe-inline'; connect-src 'self'; img-src data:"


class Question(BaseModel):
    """Give one of `context` and `contexts`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    context: _Context | None = None
    contexts: Annotated[list[_Context], Field(max_length=MAX_CONTEXTS)] | None = None
    history: list[_Context] | None = None  # the turns before `context`, oldest first
    histories: list[list[_Context]] | None = None  # one for each of `contexts`
    facts: Annotated[dict[_Name, _Context | int | float], Field(max_length=MAX_FACTS)] = {}
    system: _Name | None = None
    top: Annotated[int, Field(ge=1, le=MAX_TOP)] = 1
    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = None


def make_app(follower: Follower, min_confidence: float = 0) -> FastAPI:
    """`min_confidence` is for the requests that give none."""
    # The interactive pages would load their scripts from the internet.
    app = FastAPI(title="protoedit", version=version("protoedit"), docs_url=None, redoc_url=None)
    batcher, page = Batcher(follower), (files(__package__) / "chat.html").read_text("utf-8")
    body = {"content": {"application/json": {"schema": Question.model_json_schema()}}}

    @app.exception_handler(AnyHTTPException)
    async def refuse(_: Request, error: AnyHTTPException) -> JSONResponse:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/", include_in_schema=False)
    async def chat() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Which model answers, and with which systems."""
        responder, number = follower.served
        return {
            "status": "ok",
            "model": follower.model,
            "version": number,
            "systems": responder.systems,
            "default_system": responder.default_system,
        }

    @app.post("/reply", openapi_extra={"requestBody": body})
    async def reply(request: Request) -> JSONResponse:
        """Answer one context, or a batch."""
        asked = await _question(request)
        least = min_confidence if asked.min_confidence is None else asked.min_confidence
        try:
            # An old model may have a system to make first.
            await asyncio.to_thread(follower.served.responder.choose, asked.system, least)
            number, futures = batcher.submit(
                *_turns(asked), asked.facts, Wish(asked.system, asked.top, least)
            )
            answers = await asyncio.gather(*map(asyncio.wrap_future, futures))
        except UserError as error:
            raise HTTPException(422, str(error)) from error
        except Busy:
            raise HTTPException(
                503, "Too many contexts are waiting.", {"Retry-After": "1"}
            ) from None
        replies = [
            _shown(best) | {"alternatives": [*map(_shown, others)]} for best, *others in answers
        ]
        found = {"replies": replies} if asked.context is None else replies[0]
        return JSONResponse(found | {"version": number})

    return app


async def _question(request: Request) -> Question:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_BYTES:
            raise HTTPException(413, f"The request is over {MAX_BYTES:,} bytes. Send less at once.")
    try:
        return Question.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100] or "the body"
        raise HTTPException(
            413 if "too_long" in first["type"] else 422, f"{place}: {first['msg']}."
        ) from error


def _turns(asked: Question) -> tuple[list[str], list[list[str]]]:
    """The contexts, and each one's history."""
    if (asked.context is None) == (asked.contexts is None):
        raise UserError('Give one of "context" and "contexts".')
    if asked.context is not None and asked.histories is None:
        return [asked.context], [asked.history or []]
    if asked.contexts is not None and asked.history is None:
        histories = [[] for _ in asked.contexts] if asked.histories is None else asked.histories
        if len(histories) == len(asked.contexts):
            return asked.contexts, histories
    raise UserError(
        'Give "history" with "context", or "histories" with one for each of "contexts".'
    )


def _shown(reply: Reply) -> dict[str, Any]:
    diff = word_diff(reply.prototype["response"], reply.reply) if reply.prototype else []
    return reply.to_dict() | {"diff": [span._asdict() for span in diff]}
