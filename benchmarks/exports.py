"""`inspect` on made-up exports, at two sizes, to see how time and memory grow.

usage: python -m benchmarks.exports
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.bench import PROTOEDIT, cost_of

SIZES = (20_000, 200_000)  # messages


def said(number: int) -> str:
    return f"Message {number} asks when the ferry leaves from pier {number % 97} today."


def zendesk(size: int) -> Iterator[str]:
    for first in range(0, size, 5):
        comments = [
            {"author_id": n % 2, "body": said(n), "public": n % 5 != 2, "created_at": n}
            for n in range(first, first + 5)
        ]
        yield json.dumps({"id": first, "comments": comments}) + "\n"


def telegram(size: int) -> Iterator[str]:
    yield '{"chats": {"list": [{"id": 1, "messages": ['
    for n in range(size):
        message = {
            "id": n,
            "type": "message",
            "date_unixtime": n,
            "from_id": n % 3,
            "text": said(n),
        }
        link = {"reply_to_message_id": n - 2} if n % 10 == 9 else {}
        yield ",\n" * bool(n) + json.dumps(message | link)
    yield "]}]}}"


def whatsapp(size: int) -> Iterator[str]:
    return (f"3/14/26, 9:01 AM - {'AB'[n % 2]}: {said(n)}\n" for n in range(size))


def mbox(size: int) -> Iterator[str]:
    for n in range(size):
        head = f"From: {'ab'[n % 2]}@example.org\nMessage-ID: <{n}>\nIn-Reply-To: <{n - 1}>"
        yield f"From - Mon Mar  2 09:00:00 2026\n{head}\n\n{said(n)}\n\n> {said(n - 1)}\n\n"


EXPORTS: list[Callable[[int], Iterator[str]]] = [zendesk, telegram, whatsapp, mbox]

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for export in EXPORTS:
            for size in SIZES:
                with (path := Path(folder, "export")).open("w") as file:
                    file.writelines(export(size))
                seconds, gigabytes = cost_of(PROTOEDIT, "inspect", path)
                print(
                    f"{export.__name__}, {size:,}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True
                )
