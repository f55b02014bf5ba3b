"""The table of assets: what each is built from, and which are built only on request."""

from dataclasses import dataclass
from typing import Literal

from assets.store import Key
from ml.errors import unknown
from ml.systems import ABLATIONS, BASELINE_NETWORKS, PLUS, PLUS_NETWORKS, PLUS_PARTS, SYSTEMS

Flag = Literal["--all", "--ablations"]  # of `protoedit run`


@dataclass(frozen=True)
class Spec:
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # whole sections, or dotted keys
    code: str = "1"  # raise it when a change in the code changes the output
    repeatable: bool = True  # whether the same recipe always gives the same output
    on_request: Flag | None = None


def _trained(*inputs: str, on_request: Flag | None = None) -> Spec:
    inputs = ("corpus", *inputs, "vocabulary")
    return Spec(inputs, ("model", "training"), repeatable=False, on_request=on_request)


CRAWL_FILES = "crawl_files"  # Dagster's name for the partitions of `cleaned_pairs`
FIXED_PARTITIONS = {"ablations": list(ABLATIONS), "replies": list(SYSTEMS)}
NETWORKS = ("editor", "matcher", *PLUS_NETWORKS, *BASELINE_NETWORKS, "ablations")
_MODEL_PARTS = ("context_index", "vocabulary", "editor", "matcher", *PLUS_PARTS, *BASELINE_NETWORKS)

# In the order that `protoedit run` builds them: Spark's work first, and Whoosh last, so that
# training waits for neither.
ASSETS = {
    "cleaned_pairs": Spec(
        (), ("corpus.max_words", "cleaning.mask", "cleaning.strip_markup"), code="4"
    ),
    "corpus": Spec(("cleaned_pairs",), ("corpus",)),
    "response_index": Spec(("corpus",), ("retrieval",), code="2"),
    "quadruples": Spec(("corpus", "response_index"), ("mining",)),
    "context_index": Spec(("corpus",), ("retrieval",), code="2"),
    "context_quadruples": Spec(
        ("corpus", "context_index"), ("mining.top",), on_request="--ablations"
    ),
    "vocabulary": Spec(("corpus",), ("model.words",)),
    "word_vectors": Spec(("corpus",)),
    "editor": _trained("quadruples"),
    "matcher": _trained(),
    **dict.fromkeys(PLUS_NETWORKS, _trained()),
    "vector_index": Spec(("context_index", "vocabulary", "selector")),
    "calibration": Spec(
        ("corpus", "context_index", "vocabulary", *PLUS_NETWORKS, "vector_index"),
        ("evaluation.contexts",),
    ),
    **dict.fromkeys(BASELINE_NETWORKS, _trained(on_request="--all")),
    "responder": Spec(_MODEL_PARTS, ("decoding",)),
    "ablations": _trained("quadruples", "context_quadruples", on_request="--ablations"),
    "replies": Spec(
        ("corpus", *_MODEL_PARTS, "ablations"), ("decoding", "evaluation.contexts"), code="2"
    ),
    "scores": Spec(
        ("cleaned_pairs", "corpus", "word_vectors", "replies", *NETWORKS),
        ("evaluation.encoder",),
        code="2",
    ),
    "report": Spec(("corpus", "quadruples", "replies", "scores", *NETWORKS), code="2"),
    "standings": Spec(
        ("cleaned_pairs", "corpus", "word_vectors", "responder"),
        ("evaluation.contexts", "evaluation.encoder"),
    ),
    "search_index": Spec(("corpus", "response_index", "context_index")),
}


INDEXES = ("response_index", "context_index")  # what a refresh builds, with what is upstream


def parse_key(name: str) -> Key:
    """From `asset` or `asset[partition]`."""
    asset, _, partition = name.removesuffix("]").partition("[")
    if asset not in ASSETS:
        raise unknown("asset", asset, ASSETS)
    return Key(asset, partition or None)


def network_key(name: str) -> Key:
    return Key("ablations", name) if name in ABLATIONS else Key(name)


def parts_of(system: str) -> list[Key]:
    """What a system answers from."""
    networks = [*map(network_key, PLUS_PARTS if system == PLUS else SYSTEMS[system].networks)]
    return [Key("context_index"), *([Key("vocabulary"), *networks] if networks else [])]


def quadruples_of(editor: Key) -> str:
    by_context = editor.partition and ABLATIONS[editor.partition].mined_by == "context"
    return "context_quadruples" if by_context else "quadruples"


def own_inputs(key: Key) -> list[Key] | None:
    """The inputs of a partition that needs only some of its asset's."""
    if key.asset == "replies":
        return [Key("corpus"), *parts_of(key.name)]
    if key.asset == "ablations":
        return [Key("corpus"), Key(quadruples_of(key)), Key("vocabulary")]
    return None


def requested_by(key: Key) -> Flag | None:
    """The flag that builds it, if a plain `protoedit run` does not."""
    needs = [key, *(own_inputs(key) or ())]
    return next((flag for each in needs if (flag := ASSETS[each.asset].on_request)), None)
