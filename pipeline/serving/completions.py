"""OpenAI's chat protocol. Its clients read only the text, so by default they get no blank."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from ml.responder import MAX_CONTEXT_CHARACTERS, Reply
from ml.runtime import UserError
from ml.text.tokens import tokenize
from pipeline.serving.refusals import Confidence, Facts, Name, Refusal, Top, parsed, schema_of
from pipeline.serving.service import Asked, Service, shown

DEFAULT = "protoedit"  # the model that stands for the default system
_SPARE = 4  # further replies, in case the best have blanks
_STANDS_IN = 0.3  # the confidence that one of those needs. Most are about something else
_REFUSALS = {
    "hand-over": "a person should answer this.",
    "off-topic": "nothing that is known is like this.",
    "unsure": "no reply is sure enough.",
}


class Part(BaseModel):
    type: Literal["text", "refusal"]
    text: str = ""


class Message(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else None
        return "\n".join(part.text for part in parts) if parts else str(self.content or "")


class Ours(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    facts: Facts = {}
    blanks: bool = False  # whether a reply may hold some
    min_confidence: Confidence | None = None


class Streaming(BaseModel):
    include_usage: bool | None = False


class Completion(BaseModel):
    """Other keys, such as `temperature`, change nothing."""

    model: Name
    messages: Annotated[list[Message], Field(min_length=1)]
    n: Top | None = 1
    stream: bool | None = False
    stream_options: Streaming | None = None
    protoedit: Ours = Ours()


def routes(service: Service) -> APIRouter:
    router, started = APIRouter(), int(time.time())

    def described(name: str) -> dict[str, Any]:
        if name not in (names := [DEFAULT, *service.follower.served.responder.systems]):
            raise Refusal(404, f"There is no model {name!r}. Choose from: {', '.join(names)}.")
        return {"id": name, "object": "model", "created": started, "owned_by": "protoedit"}

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        names = DEFAULT, *service.follower.served.responder.systems
        return {"object": "list", "data": [*map(described, names)]}

    @router.get("/v1/models/{name}")
    async def model(name: str) -> dict[str, Any]:
        return described(name)

    @router.post("/v1/chat/completions", openapi_extra=schema_of(Completion))
    async def complete(request: Request) -> Response:
        asked = await parsed(request, Completion)
        described(asked.model)
        system, ours, count = (
            None if asked.model == DEFAULT else asked.model,
            asked.protoedit,
            asked.n or 1,
        )
        wanted = [Asked(_turns(asked.messages), ours.facts)]
        top = count + _SPARE * (not ours.blanks)
        (answer,) = await service.answer(request, wanted, system, top, ours.min_confidence)
        replies = _sendable(answer.replies, count, ours.blanks)
        service.give(request, [answer._replace(replies=replies)])
        head = {"id": answer.id, "created": int(time.time()), "model": replies[0].system}
        head["protoedit"] = {"id": answer.id, "version": answer.version}
        choices, usage = [*map(_choice, range(count), replies)], _usage(answer.turns, replies)
        if not asked.stream:
            return JSONResponse(
                head | {"object": "chat.completion", "choices": choices, "usage": usage}
            )
        counts = asked.stream_options and asked.stream_options.include_usage
        chunks = (head | each for each in _chunks(choices, usage if counts else None))
        events = "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))
        return Response(events, media_type="text/event-stream")

    return router


def _turns(messages: Sequence[Message]) -> list[str]:
    """A side's messages in a row are one turn. Instructions and tools' results are none."""
    said = [each for each in messages if each.role in ("user", "assistant")]
    if not said or said[-1].role != "user":
        raise UserError("messages: the last one must be the user's.")
    said = [each for each in said[:-1] if each.text.strip()] + said[-1:]
    turns = ["\n".join(m.text for m in own) for _, own in groupby(said, lambda m: m.role)]
    if max(map(len, turns)) > MAX_CONTEXT_CHARACTERS:
        raise Refusal(413, f"messages: a turn is over {MAX_CONTEXT_CHARACTERS:,} characters.")
    return turns


def _sendable(replies: Sequence[Reply], count: int, with_blanks: bool) -> list[Reply]:
    """Just `count`, since clients go by their places. Those that are lacking abstain."""
    best = replies[0]
    least = _STANDS_IN if best.blanks and not with_blanks else 0
    given = [e for e in replies if (with_blanks or not e.blanks) and (e.confidence or 0) >= least]
    none = Reply("", best.system, None, False, None, {}, {}, 0.0, True, reason="unsure")
    if not given:
        none = replace(none, reason=None, blanks=best.blanks)
    return (given + [given[0] if best.abstained else none] * count)[:count]


def _choice(index: int, reply: Reply) -> dict[str, Any]:
    why = None
    if reply.reason:
        why = f"{reply.reason}: {_REFUSALS[reply.reason]}"
    elif reply.abstained:
        why = f"blanks: the reply needs {', '.join(reply.blanks)}."
    message = {"role": "assistant", "content": reply.reply, "refusal": why}
    choice = {"index": index, "message": message, "logprobs": None, "finish_reason": "stop"}
    return choice | {"protoedit": shown(reply)}


def _usage(turns: Sequence[str], replies: Sequence[Reply]) -> dict[str, int]:
    read, written = (sum(len(tokenize(t)) for t in ts) for ts in (turns, [*map(str, replies)]))
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


def _chunks(choices: Sequence[dict[str, Any]], usage: dict[str, int] | None) -> Iterator[dict]:
    """A reply is whole before the guard lets it pass, so it comes in one piece."""
    chunk = {"object": "chat.completion.chunk"}
    for each in choices:
        at = {"index": each["index"], "logprobs": None}
        said = {"delta": each["message"], "finish_reason": None, "protoedit": each["protoedit"]}
        yield chunk | {"choices": [at | said]}
        yield chunk | {"choices": [at | {"delta": {}, "finish_reason": "stop"}]}
    if usage:
        yield chunk | {"choices": [], "usage": usage}
