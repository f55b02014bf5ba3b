"""What a request may hold, and how it is told that it does not."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Annotated, Any

from fastapi import Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException as Refusal
from starlette.requests import ClientDisconnect

from ml.responder import MAX_CONTEXT_CHARACTERS

MAX_BYTES, MAX_CONTEXTS, MAX_TOP, MAX_FACTS = 1_000_000, 256, 20, 200
Name = Annotated[str, Field(max_length=100)]
Turn = Annotated[str, Field(max_length=MAX_CONTEXT_CHARACTERS)]
Facts = Annotated[dict[Name, Turn | int | float], Field(max_length=MAX_FACTS)]
Top = Annotated[int, Field(ge=1, le=MAX_TOP)]
Confidence = Annotated[float, Field(ge=0, le=1)]
_OPENAI_CODES = {401: "invalid_api_key", 413: "context_length_exceeded"}


def schema_of(body: type[BaseModel]) -> dict[str, Any]:
    """For the OpenAPI page of a route that calls `parsed`."""
    return {"requestBody": {"content": {"application/json": {"schema": body.model_json_schema()}}}}


async def parsed[Body: BaseModel](request: Request, body: type[Body]) -> Body:
    """Whatever its content type, since curl's default is a form's."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_BYTES:
            raise Refusal(413, f"The request is over {MAX_BYTES:,} bytes. Send less at once.")
    try:
        return body.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100] or "the body"
        status = 413 if "too_long" in first["type"] else 422
        raise Refusal(status, f"{place}: {first['msg']}.") from error


async def while_wanted[T](request: Request, work: Coroutine[Any, Any, T]) -> T:
    """The work stops if the client goes. The body must have been read."""
    doing, gone = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([doing, gone], return_when=asyncio.FIRST_COMPLETED)
        if not doing.done():
            raise ClientDisconnect
        return doing.result()
    except asyncio.CancelledError:
        raise Refusal(503, "The server is stopping.", {"Retry-After": "1"}) from None
    finally:
        doing.cancel()
        gone.cancel()


def refusal(
    path: str, status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    """In the shape that the route's clients read."""
    if not path.startswith("/v1/"):
        return JSONResponse({"error": message}, status, headers)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}
    return JSONResponse({"error": error}, 400 if status in (413, 422) else status, headers)
