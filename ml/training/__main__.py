"""Train the networks from exported Parquet files, and write a model folder.

example:
  python -m ml.training corpus.parquet quadruples.parquet exchanges.parquet model --preset paper
"""

import argparse
import json
import logging
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, get_args

from ml.runtime import UserError, log
from ml.settings import PRESETS, MethodSettings

SECTIONS: dict[str, Any] = {f.name: f.type for f in fields(MethodSettings) if f.name != "retrieval"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("required: folder"):  # as earlier releases were called
            sys.exit(
                "error: It now takes three files before the folder: the corpus, the quadruples and "
                "the exchanges. Make the third with `protoedit export exchanges exchanges.parquet`."
            )
        super().error(message)


def parse_arguments() -> dict[str, Any]:
    parser = _Parser(
        "python -m ml.training",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("corpus", type=Path, help="from `protoedit export corpus`")
    parser.add_argument("quadruples", type=Path, help="from `protoedit export quadruples`")
    parser.add_argument("exchanges", type=Path, help="from `protoedit export exchanges`")
    parser.add_argument("folder", type=Path, help="the model folder to write")
    parser.add_argument("--all", action="store_true", help="train the three baselines too")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    for name, section in SECTIONS.items():
        for each in fields(section):
            parser.add_argument(
                f"--{name}.{each.name}",
                type=type(each.default),
                choices=get_args(each.type) or None,
                default=argparse.SUPPRESS,
                metavar="VALUE",
                help=each.metadata["about"],
            )
    return vars(parser.parse_args())


def main() -> None:
    given = parse_arguments()
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    from ml.standalone import train_model_folder

    try:
        settings = {}
        for name, section in SECTIONS.items():
            flags = {
                key.partition(".")[2]: given[key] for key in given if key.startswith(f"{name}.")
            }
            settings[name] = section(**PRESETS[given["preset"]].get(name, {}) | flags)
        paths = given["corpus"], given["quadruples"], given["exchanges"], given["folder"]
        measures = train_model_folder(*paths, given["all"], MethodSettings(**settings))
        print(json.dumps(measures, indent=2))
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
