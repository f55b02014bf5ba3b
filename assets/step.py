"""Building an asset's partitions: each output is checked, versioned and stored whole."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assets.build import Build, Graph
from assets.build.store import LEFT_OUT, Key, Output, content_version
from assets.registry.runs import log_facts, tracked_run
from ml.parts import Facts
from ml.runtime import TooLittle, UserError

Body = Callable[[Build], Facts]
Check = Callable[[Build], str]  # it says what is wrong, or ""


@dataclass
class Result:
    key: Key
    output: Output | None = None
    error: UserError | None = None
    faults: dict[str, str] = field(default_factory=dict)  # by check


@dataclass(frozen=True)
class Step:
    body: Callable[[Any], Any]  # a `Body`
    checks: Sequence[Check] = ()  # an output that fails one is thrown away
    warnings: Sequence[Check] = ()
    tracked: bool = False  # each build is an MLflow run
    together: bool = False  # `body` takes all the builds at once, and returns a `Body` for each
    version: Callable[[Path], str] = content_version

    def run(self, graph: Graph, keys: Sequence[Key]) -> Iterator[Result]:
        """The caller holds the home's lock. A partition that fails stops no other."""
        with ExitStack() as stack:
            builds, known = [], {*graph.keys(keys[0].asset)}
            for key in keys:
                # Rows and token ids mean nothing outside their own build, so builds never mix.
                if behind := graph.unbuilt(graph.inputs(key)):
                    state, why = graph.status(behind[0])
                    cause = f"{key} needs {behind[0]}, which is {state} ({why}). Build that first."
                    yield Result(key, error=UserError(cause))
                elif key not in known:
                    cause = f"{graph.home.crawl} no longer holds {key.partition}. Add it again."
                    yield Result(key, error=UserError(cause))
                else:
                    folder = stack.enter_context(graph.store.new_folder(key))
                    builds.append(Build(graph, key, graph.recipe(key), folder))
            body = self.body(builds) if self.together and builds else self.body
            for build in builds:
                result = Result(build.key)
                try:
                    result.output = self._build(build, body, result.faults)
                except UserError as error:
                    graph.store.note_failure(build.key, build.recipe, str(error))
                    result.error = error
                yield result

    def _build(self, build: Build, body: Body, faults: dict[str, str]) -> Output:
        if why := build.graph.lacks(build.key):
            return self._leave_out(build, why, faults)
        with ExitStack() as stack:
            run = stack.enter_context(tracked_run(build)) if self.tracked else {}
            try:
                build.facts = body(build) | run
            except TooLittle as error:
                return self._leave_out(build, str(error), faults)
            if self.tracked:
                log_facts(build.facts)
            faults |= {check.__name__: check(build) for check in (*self.checks, *self.warnings)}
            for fault in filter(None, (faults[check.__name__] for check in self.checks)):
                shutil.rmtree(build.unfinished, ignore_errors=True)  # it would only fail again
                raise UserError(f"The new {build.key} failed its check, and was not kept: {fault}")
            version, before = self.version(build.folder), build.graph.output(build.key)
            # Earlier releases did not version an output by its content.
            if before and before.version != version == self.version(before.folder):
                version = before.version
            failed = [name for name, fault in faults.items() if fault]
            passed = [name for name in faults if name not in failed]
            output = Output(build.folder, version, build.recipe, build.facts, failed, passed)
            build.graph.store.publish(build.key, output)
        return output

    def _leave_out(self, build: Build, why: str, faults: dict[str, str]) -> Output:
        """It is stored as any output is, so it is fresh until what it is made from changes."""
        shutil.rmtree(build.folder)
        build.folder.mkdir()
        faults |= {check.__name__: "" for check in (*self.checks, *self.warnings)}
        output = Output(build.folder, LEFT_OUT, build.recipe, {LEFT_OUT: why}, [], [*faults])
        build.graph.store.publish(build.key, output)
        return output
