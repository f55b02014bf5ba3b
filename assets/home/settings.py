"""Every package's settings, joined into `protoedit.toml`: a preset, and overrides."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import tomlkit

import ml.settings as method
import spark_jobs.settings as data
from ml.runtime import UserError, unknown
from ml.systems import system_named

FORMAT = 1  # of the home folder
DEFAULT_PRESET = "small"


@dataclass(frozen=True)
class RegistrySettings(method.Section):
    keep: int = method.setting(
        10, "how many old versions and runs' files of each kind are kept; 0 for all", 0
    )


@dataclass(frozen=True, kw_only=True)
class Settings(method.MethodSettings):
    preset: str
    files: dict[str, data.ReadOptions]  # by name in crawl/
    cleaning: data.CleaningSettings
    corpus: data.CorpusSettings
    evaluation: method.EvaluationSettings
    spark: data.SparkSettings
    registry: RegistrySettings

    def __post_init__(self) -> None:
        system_named(self.replies.system)

    @property
    def served_lm(self) -> method.LmSettings | None:
        """A home's server writes for every version. Else each has the model that it names."""
        return self.lm if self.lm.url else None


SECTIONS: dict[str, Any] = {f.name: f.type for f in fields(Settings) if is_dataclass(f.type)}
KEYS = {f"{name}.{key.name}": key for name, kind in SECTIONS.items() for key in fields(kind)}


def _preset(name: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(name, str) or name not in method.PRESETS:
        raise unknown("preset", str(name), method.PRESETS)
    return method.PRESETS[name] | data.PRESETS.get(name, {})


def _require_known(key: str) -> None:
    if key not in KEYS:
        raise unknown("setting", key, KEYS)


def _validate(kind: Any, values: Any, *place: str) -> Any:
    from pydantic import TypeAdapter, ValidationError  # which `--help` need not wait for

    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, (*place, *first["loc"])))
        raise UserError(f"{key} is {first['input']!r}. {first['msg']}.") from error


def parse_settings(document: Mapping[str, Any]) -> Settings:
    given = dict(document)
    if given.pop("format", FORMAT) != FORMAT:
        raise UserError("This home was made by a later release. Upgrade protoedit to open it.")
    name, files = given.pop("preset", DEFAULT_PRESET), given.pop("files", {})
    for section, values in given.items():
        if section not in SECTIONS or not isinstance(values, dict):
            raise unknown("section or setting", section, ["preset", *SECTIONS, *KEYS])
        for key in values:
            _require_known(f"{section}.{key}")
    options = [each.name for each in fields(data.ReadOptions)]
    for values in _validate(dict[str, dict[str, Any]], files, "files").values():
        for key in values.keys() - options:
            raise unknown("file option", key, options)
    preset = _preset(name)
    sections = {key: preset.get(key, {}) | given.get(key, {}) for key in SECTIONS}
    return _validate(Settings, {"preset": name, "files": files, **sections})


def assign(document: tomlkit.TOMLDocument, key: str, text: str) -> None:
    """Set a dotted key to a value as it is typed on a command line."""
    if key == "preset":
        document[key] = text
        return
    _require_known(key)
    section, _, name = key.partition(".")
    document.setdefault(section, tomlkit.table())[name] = _validate(KEYS[key].type, text, key)


def template(preset: str) -> str:
    """A settings file that shows every key, commented out, at the preset's value."""
    values = parse_settings({"preset": preset}).pick(*SECTIONS)
    lines = [
        f"# Comments show the values of the {preset} preset. To change one, take its # away,",
        "# or run `protoedit run --set section.key=value`.",
        f"format = {FORMAT}  # of this folder",
        f'preset = "{preset}"  # {", ".join(method.PRESETS)}',
    ]
    for section, kind in SECTIONS.items():
        lines += ["", f"[{section}]"]
        for each in fields(kind):
            value = tomlkit.item(values[f"{section}.{each.name}"]).as_string()
            lines.append(f"# {each.name} = {value}  # {each.metadata['about']}")
    return "\n".join(lines) + "\n"
