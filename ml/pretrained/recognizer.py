"""A named-entity model: where a text names a person, a place or something else."""

from collections.abc import Sequence

import numpy as np

from ml.details.patterns import NAME, PERSON, PLACE, Detail
from ml.pretrained.hub import Loaded, converted, fetching
from ml.pretrained.network import Network
from ml.runtime import Progress

ENGLISH = "dslim/bert-base-NER-uncased"  # a cased one finds no name in lower-case chat
_KINDS = {"PER": PERSON, "LOC": PLACE, "GPE": PLACE}
_MOST_TOKENS = 256


def _load(name: str) -> Loaded:
    with fetching(name, "replies.recognizer") as options:
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(name, **options)
        model = AutoModelForTokenClassification.from_pretrained(
            name, attn_implementation="eager", **options
        )
    labels = [label for _, label in sorted(model.config.id2label.items())]
    return Loaded(model, lambda ids, mask: model(ids, mask).logits, tokenizer, {"labels": labels})


def chosen(setting: str, language: str) -> str:
    """A model's name, or "none"."""
    return setting if setting != "auto" else ENGLISH if language == "en" else "none"


def opened(name: str) -> Network:
    network = Network(converted(name, _load))
    network.tokenizer.enable_truncation(_MOST_TOKENS)
    return network


def recognize(network: Network, texts: Sequence[str]) -> list[list[Detail]]:
    """For each text, the words that are part of a name."""
    kinds = [
        label != "O" and _KINDS.get(label.rpartition("-")[2][:3], NAME)
        for label in network.about["labels"]
    ]
    encoded = map(network.tokenizer.encode, texts)
    pieces = [
        (at, each) for at, whole in enumerate(encoded) for each in (whole, *whole.overflowing)
    ]
    found, progress = [list[Detail]() for _ in texts], Progress("read for names", len(pieces))
    for place, logits in network.batched([piece.ids for _, piece in pieces], progress):
        (at, piece), labels = pieces[place], np.argmax(logits, 1)
        for token, word in enumerate(words := piece.word_ids):
            # It was trained on the first token of each word.
            if word is not None and word != words[token - 1] and (kind := kinds[labels[token]]):
                start, end = piece.word_to_chars(word) or (0, 0)
                found[at].append(Detail(start, end, kind))
    return found
