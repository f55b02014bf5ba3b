"""A made-up corpus in which the context's own word must appear in the reply."""

import itertools
import random

import pyarrow as pa
import pyarrow.parquet as pq

from ml.data.corpus import Corpus
from ml.data.exchanges import Exchanges
from ml.parts import PartBuild
from ml.text.tokens import tokenize

THINGS = "tea rice jazz chess rain snow maps kites plums trains boats moss figs owls drums silk"
PLACES = "Oslo Lima Cairo Delhi Quito Perth Turin Kyoto"
FRAMES = [
    ("Do you like {thing} in {place}?", "I really like {thing}."),
    ("Who sells {thing} near {place}?", "My aunt sells {thing}."),
    ("Tell me about {thing} from {place}.", "Nobody knows of {thing}."),
    ("How costly is {thing} around {place}?", "Quite cheap for {thing}!"),
    ("Should we bring {thing} to {place}?", "Leave the {thing} home."),
    ("Why does {place} lack {thing}?", "They banned {thing} there."),
]
COMBINATIONS = list(itertools.product(range(len(FRAMES)), THINGS.split(), PLACES.split()))


def pair(frame, thing, place):
    return tuple(side.format(thing=thing, place=place) for side in FRAMES[frame])


def pairs():
    made = [pair(*combination) for combination in COMBINATIONS]
    random.Random(0).shuffle(made)
    return made


def write_tsv(path, rows, header=("context", "response")):
    path.write_text("".join("\t".join(row) + "\n" for row in [header, *rows]), "utf-8")
    return path


def write_corpus(path, **splits):
    """A corpus as cleaning would leave it, from the pairs of each split."""
    rows = [
        {
            "pair_id": f"{split}-{number}",
            "split": split,
            "context": context,
            "response": response,
            "context_tokens": " ".join(tokenize(context)),
            "response_tokens": " ".join(tokenize(response)),
            "stretch": number,
        }
        for split, members in splits.items()
        for number, (context, response) in enumerate(members)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)
    return Corpus(path)


def write_exchanges(path, **splits):
    """Each pair is a conversation, with the id that `write_corpus` gives it."""
    tables = []
    for split, members in splits.items():
        table = Exchanges.of([[pair] for pair in members], split).table
        ids = pa.array(f"{split}-{number}" for number in range(len(members)))
        tables.append(table.set_column(0, "pair_id", ids))
    pq.write_table(pa.concat_tables(tables), path)
    return path


def build_parts(corpus, folder, names, settings, **more):
    """Their folders and their facts."""
    parts = {name: folder / name for name in names}
    inputs = parts | {"corpus": corpus.path}
    return parts, {n: PartBuild(n, parts[n], inputs, settings, **more).run() for n in names}


_RETURNS = "1. Pack it.\n2. Print the label at https://shop.example/returns?lang=en\n\nThanks!"
FAQ = [
    ("How do I return something?", _RETURNS),
    ("Can I send my order back for a refund?", _RETURNS),
    ("How do I reset my password?", "Choose <b>Forgot password</b>, and type your <email>."),
    ("What is your phone number?", "+44 20 7946 0958, or write to help@shop.example."),
    (
        "Do you ship abroad?",
        "Yes, to every country in Europe. " + "It takes a week. " * 20 + "Bye.",
    ),
]
