"""What a home keeps out of its data: the blocklist, and the record of what it has forgotten."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Self
from uuid import uuid4

from assets.home import Home
from assets.settings import Settings
from ml.atomic import atomic
from ml.errors import UserError
from ml.phrases import Phrases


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

    @property
    def version(self) -> str:
        return sha256(self.phrases.to_json().encode()).hexdigest()[:16]

    def save(self, home: Home) -> None:
        stored = {"phrases": self.phrases.to_json(), "pair_ids": sorted(self.pair_ids)}
        with atomic(home.forgotten_file) as draft:
            draft.write_text(json.dumps(stored))


def blocklist_file(home: Home, settings: Settings) -> Path | None:
    if given := settings.cleaning.blocklist:
        return home.path / Path(given).expanduser()
    return usual if (usual := home.path / "blocklist.txt").exists() else None


def withheld(home: Home, settings: Settings) -> tuple[Phrases, Phrases]:
    """What is blocked, and what is forgotten."""
    forgotten = Forgotten.load(home).phrases
    blocked = Phrases(forgotten.salt if forgotten else "")
    if file := blocklist_file(home, settings):
        try:
            lines = file.read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"The blocklist {file} cannot be read ({error}). Save it there as UTF-8 text."
            ) from error
        for line in lines:
            if not line.lstrip().startswith("# "):
                blocked.add_phrase(line)
    return blocked, forgotten
