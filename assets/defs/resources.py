"""The home as a Dagster resource, whose settings the launchpad can override."""

from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import dagster as dg
from pydantic import Field, create_model

from assets.home import SECTIONS, Home


def _optional(name: str, keys: dict[str, tuple[Any, str | None]]) -> type[dg.Config]:
    optional: dict[str, Any] = {
        key: (kind | None, Field(None, description=about)) for key, (kind, about) in keys.items()
    }
    return create_model(name, __base__=dg.Config, **optional)


def _section(kind: Any) -> type[dg.Config]:
    keys = {
        f.name: (str if get_args(f.type) else f.type, f.metadata["about"]) for f in fields(kind)
    }
    return _optional(kind.__name__, keys)


# Typed, so that the launchpad completes and checks every key.
Overrides: Any = _optional(
    "Overrides",
    {"preset": (str, None)} | {name: (_section(kind), None) for name, kind in SECTIONS.items()},
)


class HomeResource(dg.ConfigurableResource):
    """The home folder that assets are built in."""

    # Empty for PROTOEDIT_HOME. A browser remembers the launchpad, and would take one home's path
    # to the next.
    path: str = ""
    settings: Overrides | None = Field(default=None, description="Saved to protoedit.toml.")

    def find(self) -> Home:
        return Home.open(Path(self.path) if self.path else None)

    def open(self) -> Home:
        """With the overrides saved."""
        home, changes = self.find(), dict[str, str]()
        given = self.settings.model_dump(exclude_none=True) if self.settings else {}
        for name, value in given.items():
            inside = value.items() if name in SECTIONS else [("", value)]
            changes |= {f"{name}.{key}".rstrip("."): str(each) for key, each in inside}
        if changes:
            home.override(changes)
        return home
