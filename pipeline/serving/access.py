"""Who may ask: the key, the origins of pages, and the names of this machine."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import Self

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ml.runtime import UserError
from pipeline.serving.refusals import refusal

KEY = "PROTOEDIT_API_KEY"
_OPEN = ("/", "/health")
_ORIGIN = re.compile(r"[a-z][a-z\d+.-]*://(?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?")


@dataclass(frozen=True)
class Access:
    key: str = field(repr=False)
    origins: Sequence[str]
    host: str  # the address that is listened on

    @classmethod
    def of(cls, host: str, is_loopback: bool, origins: Sequence[str]) -> Self:
        if not ((key := os.environ.get(KEY, "").strip()) or is_loopback):
            raise UserError(
                f"Others can reach {host}, so it needs a key. Set {KEY} to a long secret."
            )
        named = [origin.lower().rstrip("/") for origin in origins]
        if odd := [origin for origin in named if not _ORIGIN.fullmatch(origin)]:
            raise UserError(f"{odd[0]} is no origin. Name each one, as in https://desk.example.")
        return cls(key, named, host)

    def middleware(self) -> list[Middleware]:
        """Outermost first. With no key, any page could read replies by pointing its name here."""
        hosts = ["*"] if self.key else ["localhost", self.host]
        anything = {"allow_methods": ["GET", "POST"], "allow_headers": ["*"]}
        return [
            Middleware(TrustedHostMiddleware, allowed_hosts=hosts),
            Middleware(CORSMiddleware, allow_origins=self.origins, **anything),  # type: ignore[arg-type]
            Middleware(_Gate, self),
        ]

    def allows_page(self, headers: Headers) -> bool:
        """A browser sends a plain POST from any page, without asking first."""
        origin = headers.get("origin")
        is_own = headers.get("sec-fetch-site") == "same-origin"  # even through a proxy
        is_own |= (origin or "").partition("://")[2] == headers.get("host")
        return origin is None or is_own or origin in self.origins

    def allows_key(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = compare_digest(given.strip().encode("latin-1"), os.fsencode(self.key))
        return not self.key or (is_right and scheme.lower() == "bearer")


class _Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path, answer = Headers(scope=scope), scope["path"], self.app
        if not self.access.allows_page(headers):
            answer = refusal(path, 403, "This page's origin is not allowed. See --allow-origin.")
        elif path not in _OPEN and not self.access.allows_key(headers):
            message = "This needs the server's key, as `Authorization: Bearer KEY`."
            answer = refusal(path, 401, message, {"WWW-Authenticate": "Bearer"})
        await answer(scope, receive, send)
