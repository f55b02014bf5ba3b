"""What a home keeps out of its data: the blocklist, and the record of what it has forgotten."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache, reduce
from operator import or_
from pathlib import Path
from typing import Self
from uuid import uuid4

from assets.home.folder import Home
from assets.home.settings import Settings
from ml.runtime import UserError, atomic
from ml.text.phrases import Phrases


@dataclass
class Forgotten:
    phrases: Phrases = field(default_factory=lambda: Phrases(salt=uuid4().hex))
    pair_ids: set[str] = field(default_factory=set)  # that it has taken out

    @classmethod
    def load(cls, home: Home) -> Self:
        if not home.forgotten_file.exists():
            return cls()
        stored = json.loads(home.forgotten_file.read_bytes())
        return cls(Phrases.from_json(stored["phrases"]), {*stored["pair_ids"]})

    def save(self, home: Home) -> None:
        stored = {"phrases": self.phrases.to_json(), "pair_ids": sorted(self.pair_ids)}
        with atomic(home.forgotten_file) as draft:
            draft.write_text(json.dumps(stored))


@dataclass(frozen=True)
class Request:
    """What one `forget` is to do. It stays in the home until that is done, so it holds no text."""

    pair_ids: list[str]
    dialogues: list[str]
    file: str | None
    phrases: list[str]  # each on its own, as `Phrases.to_json` gives it
    delete_versions: bool
    name: str = field(default_factory=lambda: f"{time.time_ns()}.json")

    @classmethod
    def unfinished(cls, home: Home) -> list[Self]:
        """Oldest first."""
        found = []
        for file in sorted(home.forgetting.glob("*.json")):
            with suppress(FileNotFoundError):  # it has just been finished
                found.append(cls(**json.loads(file.read_bytes())))
        return found

    def save(self, home: Home) -> None:
        with atomic(home.forgetting / self.name) as draft:
            draft.write_text(json.dumps(asdict(self)))

    def discard(self, home: Home) -> None:
        (home.forgetting / self.name).unlink(missing_ok=True)


def hashed(home: Home, phrases: list[str]) -> list[str]:
    """For a `Request`."""
    salt, found = Forgotten.load(home).phrases.salt, []
    for phrase in phrases:
        (alone := Phrases(salt)).add_phrase(phrase)
        if not alone:
            raise UserError(f"The phrase {phrase!r} has no word. Give the words to forget.")
        found.append(alone.to_json())
    return found


def blocklist_file(home: Home, settings: Settings) -> Path | None:
    if given := settings.cleaning.blocklist:
        return home.path / Path(given).expanduser()
    return usual if (usual := home.path / "blocklist.txt").exists() else None


def withheld(home: Home, settings: Settings) -> tuple[Phrases, Phrases]:
    """What is blocked, and what is forgotten."""
    file = blocklist_file(home, settings)
    return _blocked(listed_in(file) if file else ()), Forgotten.load(home).phrases


def listed_in(file: Path) -> tuple[str, ...]:
    """Its lines, less comments."""
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"The list {file} cannot be read ({error}). Save it there as UTF-8 text."
        ) from error
    return tuple(
        text for line in lines if (text := line.strip()) and not f"{text} ".startswith("# ")
    )


@lru_cache(maxsize=1)  # a server looks every second
def _blocked(lines: tuple[str, ...]) -> Phrases:
    blocked = Phrases()
    for line in lines:
        blocked.add_phrase(line)
    return blocked


def all_withheld(home: Home | None) -> Phrases:
    """What no reply may hold, whichever version gives it, from the moment that it is asked for."""
    if not home:
        return Phrases()
    asked = (phrase for request in Request.unfinished(home) for phrase in request.phrases)
    return reduce(or_, [*withheld(home, home.settings()), *map(Phrases.from_json, asked)])
