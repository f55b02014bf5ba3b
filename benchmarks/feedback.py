"""Whether feedback raises the hits: tickets are replayed in order, from a model of the first tenth.

usage: python -m benchmarks.feedback TICKETS.csv [ROUNDS]

The file has `ticket_id`, `speaker` (customer or agent) and `text`. Each round answers a further
twentieth, by the champion and by the first model, and feeds back what its agents sent. A refresh
follows, and after every second round a retraining. So no turn is scored after it was learnt.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.bench import PROTOEDIT
from benchmarks.clients import Client, serving
from ml.evaluation.replay.measures import is_hit


def agent_turns(tickets: pd.DataFrame) -> Iterator[tuple[dict, str]]:
    for _, ticket in tickets.groupby("ticket_id", sort=False):
        turns: list[str] = []
        for speaker, said in groupby(ticket.itertuples(), lambda row: row.speaker):
            text = " ".join(row.text for row in said)
            if speaker == "agent" and turns:
                yield {"context": turns[-1], "history": turns[:-1]}, text
            turns.append(text)


def main(file: str, rounds: str = "4") -> None:
    tickets = pd.read_csv(file, keep_default_na=False)
    order, ids = tickets["ticket_id"].factorize()
    twentieth = order * 20 // len(ids)
    with TemporaryDirectory() as folder:
        at = "--home", Path(folder, "home")

        def do(*arguments: object) -> bytes:
            command = [*map(str, (PROTOEDIT, *arguments, *at))]
            return subprocess.run(command, check=True, capture_output=True).stdout

        tickets[twentieth < 2].to_csv(first := Path(folder, "first.csv"), index=False)
        do("init")
        do("add", first, "--role", "agent")
        # The paper's networks play no part.
        do("run", "responder", "--set=training.epochs=1", "--set=model.hidden=64")
        with (
            serving(PROTOEDIT, "serve", *at) as learning,
            serving(PROTOEDIT, "serve", *at, "--model", "models:/protoedit/1") as frozen,
        ):
            for number in range(int(rounds)):
                ours, control, hits = Client(learning), Client(frozen), []
                for asked, sent in agent_turns(tickets[twentieth == 2 + number]):
                    replies = [each.post("/reply", **asked) for each in (ours, control)]
                    hits.append([is_hit(each["reply"], sent) for each in replies])
                    ours.post("/feedback", id=replies[0]["id"], sent=sent)
                now, then = pd.DataFrame(hits).mean()
                scored = f"{len(hits):,} turns, version {replies[0]['version']}"
                print(f"{scored}: hits {now:.3f}; the first model's {then:.3f}", flush=True)
                if number + 1 == int(rounds):
                    break
                if number % 2:
                    do("run", "responder")
                    do("models", "promote", "challenger")
                else:
                    do("refresh")
                newest = json.loads(do("models", "list", "--json"))[-1]["version"]
                while Client(learning).post("/reply", contexts=[])["version"] != newest:
                    time.sleep(0.2)


if __name__ == "__main__":
    main(*sys.argv[1:])
