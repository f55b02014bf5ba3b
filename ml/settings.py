"""Settings of the method. Defaults are the `small` preset.

These are plain dataclasses, so a training machine needs no settings library.
"""

import re
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ml.runtime import UserError


def setting(default: Any, about: str, least: float | None = None, most: float | None = None) -> Any:
    """A field with the comment that `protoedit.toml` shows for it, and its bounds."""
    return field(default=default, metadata={"about": about, "least": least, "most": most})


class Section:
    """A group of settings that checks its own bounds."""

    def __post_init__(self: Any) -> None:
        section = type(self).__name__.removesuffix("Settings").lower()
        for each in fields(self):
            value = getattr(self, each.name)
            least, most = each.metadata["least"], each.metadata["most"]
            if least is not None and not value >= least:
                raise UserError(f"{section}.{each.name} is {value}; set it to at least {least}.")
            if most is not None and not value <= most:
                raise UserError(f"{section}.{each.name} is {value}; set it to at most {most}.")


@dataclass(frozen=True)
class RetrievalSettings(Section):
    engine: Literal["kernel", "whoosh"] = setting(
        "kernel", '"kernel" or "whoosh": the same scores, but Whoosh is thousands of times slower'
    )


@dataclass(frozen=True)
class MiningSettings(Section):
    top: int = setting(30, "similar responses searched for each pair", 1, 1000)
    min_jaccard: float = setting(0.3, "least token overlap of a response and its prototype", 0, 1)
    max_jaccard: float = setting(0.7, "most token overlap of a response and its prototype", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_jaccard > self.max_jaccard:
            raise UserError("mining.min_jaccard is above mining.max_jaccard; lower it.")


@dataclass(frozen=True)
class ModelSettings(Section):
    embedding: int = setting(256, "width of word embeddings and of the edit vector", 8, 8192)
    hidden: int = setting(256, "width of recurrent states", 8, 8192)
    words: int = setting(10_000, "how many of the commonest tokens the models know", 8)
    softmax: Literal["adaptive", "full"] = setting(
        "adaptive", '"adaptive" is faster; "full" is the paper\'s'
    )


@dataclass(frozen=True)
class TrainingSettings(Section):
    batch: int = setting(128, "examples in a step", 2)
    rate: float = setting(0.001, "Adam's first learning rate", 1e-9, 1)
    epochs: int = setting(3, "most passes over the data; 0 for no limit", 0)
    steps: int = setting(0, "most steps; 0 for no limit", 0)
    minutes: float = setting(0.0, "time budget of each model; 0 for no limit", 0)
    seed: int = setting(0, "seeds the weights and the order of examples", 0, 2**32 - 1)
    device: Literal["auto", "cuda", "mps", "cpu"] = setting(
        "auto", '"auto" takes "cuda", else "mps", else "cpu"'
    )


@dataclass(frozen=True)
class DecodingSettings(Section):
    beam: int = setting(20, "beam width for one prototype, and of s2sa and cvae", 1, 1000)
    rerank_beam: int = setting(3, "beam width for each prototype in edit-n-rerank", 1, 1000)
    mmi_beam: int = setting(200, "candidates that s2sa-mmi reranks", 1, 1000)
    mmi_weight: float = setting(0.5, "share of the reverse model in s2sa-mmi's score", 0, 1)
    prototypes: int = setting(20, "prototypes that the reranking systems consider", 1, 1000)
    max_tokens: int = setting(40, "longest reply that a network writes", 1, 1000)
    length_penalty: float = setting(
        1.0, "beams are ranked by log probability / length ** this", 0, 10
    )
    fallback: str = setting(
        "", "the reply when nothing matches; if empty, the paper's systems give their commonest"
    )


@dataclass(frozen=True)
class RepliesSettings(Section):
    details: Literal["blank", "keep"] = setting(
        "blank", '"blank" hides other conversations\' details; "keep" is for a public chat corpus'
    )
    encoder: str = setting("auto", 'the sentence encoder of edit-plus: "auto", a name or a folder')
    recognizer: str = setting(
        "auto", 'the model that finds names: "auto", "none", a name or a folder'
    )
    system: str = setting("edit-plus", 'the one that answers if none is named, such as "edit-lm"')


@dataclass(frozen=True)
class LmSettings(Section):
    model: str = setting(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "the language model of edit-lm: a name on the hub, a folder, or a model at lm.url",
    )
    url: str = setting("", "a server with OpenAI's protocol, such as http://localhost:8080/v1")
    seconds: float = setting(20.0, "how long that server may take", 0.01, 3600)
    examples: int = setting(0, "exchanges that a local model is fine-tuned on; 0 for none", 0)
    turns: int = setting(150, "turns that edit-lm is calibrated on, and that a replay gives it", 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", self.url):
            raise UserError(
                "lm.url must look like http://localhost:8080/v1. A key goes in PROTOEDIT_LM_KEY."
            )
        if self.url and self.examples:
            raise UserError("A model at lm.url cannot be fine-tuned. Set lm.examples to 0.")


@dataclass(frozen=True)
class EvaluationSettings(Section):
    contexts: int = setting(3000, "most test contexts that are answered and scored", 1)
    vectors: str = setting("", "a word2vec or GloVe file; empty to train on the training split")
    encoder: str = setting(
        "auto", 'the sentence encoder that judges relevance: "auto", "none", or a name or folder'
    )


@dataclass(frozen=True)
class MethodSettings:
    """All that building a model needs."""

    retrieval: RetrievalSettings = field(default_factory=RetrievalSettings)
    mining: MiningSettings = field(default_factory=MiningSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    decoding: DecodingSettings = field(default_factory=DecodingSettings)
    replies: RepliesSettings = field(default_factory=RepliesSettings)
    lm: LmSettings = field(default_factory=LmSettings)

    @property
    def wants_lm(self) -> bool:
        return self.replies.system == "edit-lm" or bool(self.lm.examples)

    def pick(self, *prefixes: str) -> dict[str, Any]:
        """Dotted key → value, for whole sections or single keys."""
        return {
            f"{name}.{key}": value
            for name, section in vars(self).items()
            for key, value in (vars(section).items() if isinstance(section, Section) else ())
            if name in prefixes or f"{name}.{key}" in prefixes
        }

    def deciding(self, *prefixes: str) -> dict[str, Any]:
        """The same, less what says only where the work is done."""
        return {key: v for key, v in self.pick(*prefixes).items() if key != "training.device"}


# What each preset changes in the defaults above.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "tiny": {
        "model": {"embedding": 32, "hidden": 64, "words": 2000},
        "training": {"epochs": 0, "steps": 100},
        "decoding": {"beam": 3, "rerank_beam": 2, "mmi_beam": 10},
        "lm": {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "turns": 4},
        "evaluation": {"contexts": 50},
    },
    "small": {},
    "paper": {
        "model": {"embedding": 512, "hidden": 1024, "words": 30_000, "softmax": "full"},
        "training": {"epochs": 0},
        "decoding": {"rerank_beam": 20},
        "evaluation": {"contexts": 10_000},
    },
}
