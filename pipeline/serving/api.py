"""The HTTP interface. docs/serving.md describes it."""

from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect

from ml.runtime import UserError
from pipeline.serving import completions
from pipeline.serving.access import Access
from pipeline.serving.monitoring import Monitor, note
from pipeline.serving.refusals import (
    MAX_CONTEXTS,
    Confidence,
    Facts,
    Name,
    Refusal,
    Top,
    Turn,
    parsed,
    refusal,
    schema_of,
)
from pipeline.serving.service import Asked, Service, shown

_PAGE_POLICY = "default-src 'unsafe-inline'; connect-src 'self'; img-src data:"
_GONE = 499  # nginx's status for a client that did not wait


class Question(BaseModel):
    """Give one of `context` and `contexts`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    context: Turn | None = None
    contexts: Annotated[list[Turn], Field(max_length=MAX_CONTEXTS)] | None = None
    history: list[Turn] | None = None  # the turns before `context`, oldest first
    histories: list[list[Turn]] | None = None  # one for each of `contexts`
    facts: Facts = {}
    system: Name | None = None
    top: Top = 1
    min_confidence: Confidence | None = None

    def conversations(self) -> list[Asked]:
        if (self.context is None) == (self.contexts is None):
            raise UserError('Give one of "context" and "contexts".')
        if self.context is not None and self.histories is None:
            return [Asked([*(self.history or ()), self.context], self.facts)]
        if self.contexts is not None and self.history is None:
            histories = [[] for _ in self.contexts] if self.histories is None else self.histories
            if len(histories) == len(self.contexts):
                pairs = zip(histories, self.contexts, strict=True)
                return [Asked([*history, context], self.facts) for history, context in pairs]
        raise UserError(
            'Give "history" with "context", or "histories" with one for each of "contexts".'
        )


class Sent(BaseModel):
    """What the person really sent after the reply with that `id`; null if nothing."""

    model_config = ConfigDict(extra="forbid", strict=True)

    id: Name
    sent: Turn | None


def make_app(service: Service, access: Access) -> FastAPI:
    app = FastAPI(
        title="protoedit",
        version=version("protoedit"),
        docs_url=None,  # the interactive pages would load their scripts from the internet
        redoc_url=None,
        middleware=[Middleware(Monitor, service.metrics), *access.middleware()],
        exception_handlers=dict.fromkeys((Refusal, UserError, ClientDisconnect), _refuse),
    )
    page = _page()

    @app.get("/", include_in_schema=False)
    async def chat() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Which model answers, and with which systems."""
        responder, number = service.follower.served
        return {
            "status": "ok",
            "model": service.follower.model,
            "version": number,
            "systems": responder.systems,
            "default_system": responder.default_system,
            "needs_key": bool(access.key),
            "takes_feedback": bool(service.listener.store),
        }

    @app.post("/reply", openapi_extra=schema_of(Question))
    async def reply(request: Request) -> JSONResponse:
        """Answer one context, or a batch."""
        asked, number = await parsed(request, Question), service.follower.served.version
        wish = asked.system, asked.top, asked.min_confidence
        service.give(
            request, answers := await service.answer(request, asked.conversations(), *wish)
        )
        replies = [
            {
                "id": each.id,
                **shown(each.replies[0]),
                "alternatives": [*map(shown, each.replies[1:])],
            }
            for each in answers
        ]
        found = {"replies": replies} if asked.context is None else replies[0]
        return JSONResponse(found | {"version": number})

    @app.post("/feedback", openapi_extra=schema_of(Sent))
    async def feedback(request: Request) -> dict[str, str]:
        """Record what was really sent."""
        told = await parsed(request, Sent)
        outcome = await service.listener.record(told.id, told.sent)
        note(request, ids=[told.id], outcome=outcome)
        return {"id": told.id, "outcome": outcome}

    @app.get("/metrics")
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(completions.routes(service))
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return refusal(request.scope["path"], error.status_code, error.detail, error.headers)
    status = 422 if isinstance(error, UserError) else _GONE
    return refusal(request.scope["path"], status, str(error))


def _page() -> str:
    """In one piece, so that it is the only thing that needs no key."""
    html, style, script = (
        (files(__package__) / f"chat.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    return html.replace("/* chat.css */", style).replace("/* chat.js */", script)
