"""The table of a model's parts. Dagster's assets, the model folder, `refresh` and
`python -m ml.training` all go by it.

A row names its code as "module:attribute", so that reading the table loads no torch.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from ml.data.approved import Approved
from ml.settings import MethodSettings
from ml.text.phrases import Phrases

if TYPE_CHECKING:
    from ml.data.corpus import Corpus

Facts = dict[str, Any]  # a build's counts and measures
Flag = Literal["--all", "--ablations"]  # of `protoedit run`
Record = Callable[[dict[str, float], int], object]  # takes points of the curves, and their step
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # as `map`
CHECKPOINTS = "checkpoints"  # inside a network's folder: its last epochs' weights
WITH_TEXT = ("prototypes", "skeletons", "approved")  # the parts that a refresh replaces
WHOOSH_FOLDER = "whoosh"  # inside an index's folder
UPGRADED = "edit-plus"  # in a model folder from before format 6: the parts that it lacked
RESUME_FILE = "checkpoint.safetensors"  # of a network that is still in training


@dataclass
class PartBuild:
    """What a part's `build` is given. It saves the part in `folder`, and returns its facts."""

    name: str
    folder: Path
    inputs: Mapping[str, Path]
    settings: MethodSettings
    withheld: Phrases = field(default_factory=Phrases)  # what is blocked or forgotten
    earlier: Mapping[str, Path] = field(default_factory=dict)  # earlier builds, for reuse
    record: Record = lambda points, step: None
    unfinished: Path | None = None  # outlives a broken build, which then resumes
    spread: Spread = map  # for work that other processes could share
    approved: Approved = field(default_factory=Approved)

    @cached_property
    def corpus(self) -> Corpus:
        from ml.data.corpus import Corpus

        return Corpus(self.inputs["corpus"])

    def run(self) -> Facts:
        part = PARTS[self.name]
        self.folder.mkdir(parents=True, exist_ok=True)
        return resolve_name(part.build)(self, **part.options)


@dataclass(frozen=True)
class Part:
    about: str
    inputs: tuple[str, ...]  # earlier parts, "exchanges", "corpus", or either kind of quadruples
    build: str  # takes a `PartBuild`, and the `options`
    load: str = ""  # takes its folder. Without one, systems read the folder themselves
    settings: tuple[str, ...] = ()  # whole sections, or dotted keys
    options: Mapping[str, Any] = field(default_factory=dict)
    trained: bool = False  # it holds numbers that were learnt, and no text. MLflow tracks it
    check: str = ""  # in assets/defs/checks.py
    on_request: Flag | None = None
    asset: str = ""  # its name in a home, if another. Parts that share one are its partitions
    code: str = "1"  # raise it when a change in the code changes the output

    @property
    def follows_prototypes(self) -> bool:
        """Whether it can be made from other parts alone, as it then is for new prototypes."""
        return bool({*self.inputs} & {*WITH_TEXT}) and all(name in PARTS for name in self.inputs)

    @property
    def is_shipped(self) -> bool:
        """In the model folder. An ablation is scored, and never leaves its home."""
        return self.on_request != "--ablations"


def _network(about: str, build: str, kind: str, *inputs: str, **more: Any) -> Part:
    inputs, load = ("corpus", *inputs, "vocabulary"), kind and f"ml.models.{kind}.load"
    return Part(about, inputs, build, load, ("model", "training"), trained=True, **more)


def _writer(about: str, recipe: str, kind: str, *inputs: str, **more: Any) -> Part:
    build = f"ml.training.recipes:{recipe}"
    return _network(about, build, kind, *inputs, check="perplexity_has_fallen", **more)


def _ablation(mined: str = "quadruples", **options: bool) -> Part:
    about = "An editor that lacks one part of the method. It is scored, and never registered."
    more = {"on_request": "--ablations", "asset": "ablations", "options": options}
    return _writer(about, "editor", "editor:Editor", mined, **more)


_FOR_LM = ("exchanges", "skeletons", "encoder", "vector_index", "selector", "calibration")
# Each after its inputs.
PARTS = {
    "skeletons": Part(
        "The training exchanges, with each reply's details turned into slots.",
        ("exchanges",),
        "ml.plus.mining:build",
        settings=("replies.details", "replies.recognizer"),
        check="no_held_out_conversation_is_kept",
    ),
    "encoder": Part(
        "The pretrained sentence encoder that suits the corpus's language.",
        ("exchanges",),
        "ml.pretrained.encoder:build",
        "ml.pretrained.encoder:Encoder",
        ("replies.encoder",),
    ),
    "approved": Part(
        "The answers to give word for word, and the examples of what to hand over.",
        ("encoder",),
        "ml.approved.stored:build",
        "ml.approved.stored:load",
    ),
    "vector_index": Part(
        "The encoder's vector for each message and each skeleton.",
        ("skeletons", "encoder"),
        "ml.plus.vectors:build",
        code="3",
    ),
    "selector": Part(
        "Which skeleton suits a conversation, and which of its details suits a slot.",
        ("exchanges", "skeletons", "vector_index"),
        "ml.plus.training:build",
        settings=("training.steps", "training.minutes", "training.seed"),
        trained=True,
        code="4",
    ),
    "calibration": Part(
        "From the scores of edit-plus to confidences, fitted on validation conversations.",
        ("exchanges", "skeletons", "encoder", "vector_index", "selector"),
        "ml.plus.calibration:build",
        trained=True,
        code="3",
    ),
    "adapter": Part(
        "LoRA weights that teach the language model to edit these replies, if lm.examples is set.",
        _FOR_LM,
        "ml.lm.tuning:build",
        "ml.lm.adapter:load",
        settings=("lm.model", "lm.examples", "training.minutes", "training.seed"),
        trained=True,
    ),
    "lm_calibration": Part(
        "Where the language model helps, and how sure its replies are, if edit-lm is in use.",
        (*_FOR_LM, "adapter"),
        "ml.lm.calibration:build",
        "ml.lm.choice:Choice.load",
        settings=("replies.system", "lm.model", "lm.url", "lm.turns"),
        trained=True,
    ),
    "prototypes": Part(
        "The training pairs, and BM25 over their contexts, which finds prototypes to reply from.",
        ("corpus",),
        "ml.retrieval.prototypes:build",
        settings=("retrieval",),
        check="no_held_out_pair_is_indexed",
        asset="context_index",
        code="2",
    ),
    "vocabulary": Part(
        "The tokens that the networks know, their usual letter case, and the corpus as their ids.",
        ("corpus",),
        "ml.training.recipes:vocabulary",
        "ml.data.encoded:Lexicon.load",
        ("model.words",),
    ),
    "editor": _writer(
        "The network that edits a prototype's response to fit a new context.",
        *("editor", "editor:Editor", "quadruples"),
        options={"keeps_epochs": True},
    ),
    "matcher": _network(
        "The dual LSTM that scores how well a response suits a context.",
        *("ml.training.recipes:matcher", "matcher:Matcher"),
    ),
    "s2sa": _writer(
        "Sequence to sequence with attention, from a context to its response.",
        *("seq2seq", "seq2seq:Seq2Seq"),
        on_request="--all",
    ),
    "reverse": _writer(
        "The same from a response to its context, with which s2sa-mmi reranks.",
        *("seq2seq", "seq2seq:Seq2Seq"),
        options={"backwards": True},
        on_request="--all",
    ),
    "cvae": _writer(
        "The conditional variational autoencoder.", "cvae", "cvae:CVAE", on_request="--all"
    ),
    "no-insertions": _ablation(inserts=False),
    "no-deletions": _ablation(deletes=False),
    "no-edit-vector": _ablation(inserts=False, deletes=False),
    "context-mined": _ablation("context_quadruples"),
}
