"""Prometheus metrics, and a line of JSON for each request. Neither holds anyone's text."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from fastapi import Request
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assets.home.feedback import OUTCOMES, Feedback, shares
from ml.responder import Reply

_TENTHS = [step / 10 for step in range(1, 11)]


class Metrics(Collector):
    def __init__(self, version: Callable[[], int | None], feedback: Feedback | None) -> None:
        self._version, self._feedback, self.registry = version, feedback, CollectorRegistry()
        own: dict = {"namespace": "protoedit", "registry": self.registry}
        self.requests = Counter("requests", "HTTP requests.", ["route", "status"], **own)
        self.seconds = Histogram("request_seconds", "The time to answer.", ["route"], **own)
        self.replies = Counter("replies", "Messages that got one.", ["system", "source"], **own)
        self.abstentions = Counter("abstentions", "Messages that did not.", ["reason"], **own)
        self.confidence = Histogram("confidence", "Of best replies.", buckets=_TENTHS, **own)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, best: Reply) -> None:
        if best.abstained:
            self.abstentions.labels(best.reason or "blanks").inc()
            return
        self.replies.labels(best.system, best.source or "fallback").inc()
        if best.confidence is not None:
            self.confidence.observe(best.confidence)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Feedback is counted in its store, so it outlives the server, and a repeat counts once."""
        about = "That is being served; 0 for a model folder."
        yield GaugeMetricFamily("protoedit_version", about, self._version() or 0)
        labels = ["version", "outcome"]
        total = GaugeMetricFamily("protoedit_feedback", "Replies with feedback.", labels=labels)
        share = GaugeMetricFamily("protoedit_feedback_share", "Of suggestions.", labels=labels)
        for version, counts in (self._feedback.counts() if self._feedback else {}).items():
            for family, values in (
                (total, {e: counts[e] for e in OUTCOMES}),
                (share, shares(counts)),
            ):
                for outcome, value in values.items():
                    family.add_metric([str(version or 0), outcome], value)
        yield from (total, share)


def note(request: Request, **facts: object) -> None:
    """Adds to the request's line."""
    request.scope["line"].update(facts)


class Monitor:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, line = time.perf_counter(), scope.setdefault("line", {"status": 500})

        async def noting(message: Message) -> None:
            line["status"] = message.get("status", line["status"])
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            # A path is the client's own text, so only its route is kept.
            route = getattr(scope.get("route"), "path", "")
            self.metrics.requests.labels(route, line["status"]).inc()
            self.metrics.seconds.labels(route).observe(seconds := time.perf_counter() - started)
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            head = {"time": now, "route": route, "ms": round(1000 * seconds, 1)}
            sys.stderr.write(json.dumps(head | line) + "\n")
