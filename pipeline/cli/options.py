"""The commands, and the options that several of them take."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

HomeOption = Annotated[
    Path | None,
    Option("--home", metavar="DIR", help="Else PROTOEDIT_HOME, else ./protoedit-home."),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
ConfidenceOption = Annotated[
    float, Option(min=0, max=1, metavar="P", help="Abstain if no reply is this likely to be good.")
]
PresetOption = Annotated[str, Option("--preset", metavar="NAME", help="tiny, small or paper.")]
SetOption = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, and save it. Repeatable."),
]


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)
