"""The table of assets: what each is built from. The rows of a model's parts come from `PARTS`."""

from collections.abc import Iterable
from dataclasses import dataclass

from assets.build.store import Key
from ml.parts import PARTS, WITH_TEXT, Flag
from ml.runtime import unknown
from ml.systems import PLUS, SYSTEMS

FILES = "cleaned_pairs"  # the asset with a partition for each crawl file
LM_REPLAY = "lm_replay"
TABLES = ("exchanges", "corpus")  # of all the files' pairs
SHARES = ("corpus.validation", "corpus.test", "corpus.min_held_out")
INDEXES = ("response_index", "context_index")
# What a refresh builds, with what is upstream.
REFRESHED = ("encoder", "approved", "skeletons", *INDEXES)
# What `forget` rebuilds.
UNTRAINED = (*REFRESHED, "quadruples", "vector_index", "vocabulary", "search_index")
_APPROVING = ("encoder", "approved")  # all that a home with no conversations answers from
FIXED_PARTITIONS = {
    "ablations": [name for name, part in PARTS.items() if part.asset == "ablations"],
    "replies": [name for name, system in SYSTEMS.items() if not system.edits],
}


@dataclass(frozen=True)
class Spec:
    inputs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # whole sections, or dotted keys
    sources: tuple[str, ...] = ()  # what else it reads. `Graph.recipe` gives their versions
    code: str = "1"  # raise it when a change in the code changes the output
    on_request: Flag | None = None
    optional: tuple[str, ...] = ()  # of its inputs. If any other is left out, so is it


def key_of(name: str) -> Key:
    """Of a part, or of any input of one."""
    asset = PARTS[name].asset if name in PARTS else ""
    return Key(asset, name) if asset in FIXED_PARTITIONS else Key(asset or name)


def _assets(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key_of(name).asset for name in names))


def _of_parts(names: Iterable[str]) -> dict[str, Spec]:
    specs: dict[str, Spec] = {}
    for name in names:
        part, asset = PARTS[name], key_of(name).asset
        inputs = _assets([*specs.get(asset, Spec()).inputs, *part.inputs])
        sources: tuple[str, ...] = ("blocklist",) * (name in WITH_TEXT)  # which carry the lists
        sources += ("approved_answers",) * (name in _APPROVING)
        optional = inputs if name == "encoder" else ()
        specs[asset] = Spec(inputs, part.settings, sources, part.code, part.on_request, optional)
    return specs


PART_NAMES = {key_of(name): name for name in PARTS}
TRAINED = _assets(name for name, part in PARTS.items() if part.trained)
_SHIPPED = [name for name, part in PARTS.items() if part.is_shipped]
_LEARNT = _assets(name for name in PARTS if name not in _APPROVING)
_REPORTED = (*TABLES, "quadruples", "replies", "scores", "replay", LM_REPLAY, *TRAINED)

# In the order that they are built. What downloads a model is first, so that it fails early. Then
# comes the rest of Spark's work. Word vectors and Whoosh are late, so that no reply waits for them.
ASSETS = {
    FILES: Spec(
        (),
        ("corpus.max_words", "cleaning.mask", "cleaning.strip_markup"),
        ("crawl", "blocklist"),
        code="6",
    ),
    "exchanges": Spec((FILES,), SHARES),
    **_of_parts([*_APPROVING, "skeletons"]),
    "corpus": Spec((FILES, "exchanges"), ("corpus",), code="2"),
    "response_index": Spec(("corpus",), ("retrieval",), code="2"),
    "quadruples": Spec(("corpus", "response_index"), ("mining",)),
    **_of_parts(["prototypes"]),
    "context_quadruples": Spec(
        ("corpus", "context_index"), ("mining.top",), on_request="--ablations"
    ),
    **_of_parts(_SHIPPED),
    "responder": Spec(
        _assets(_SHIPPED), ("decoding", "replies.system", "lm.model", "lm.url"), optional=_LEARNT
    ),
    **_of_parts(PARTS),
    "word_vectors": Spec(("corpus",), sources=("vectors",)),
    "replies": Spec(("corpus", "encoder", *_LEARNT), ("decoding", "evaluation.contexts"), code="3"),
    "scores": Spec(
        ("corpus", "word_vectors", "replies", *TRAINED),
        ("evaluation.encoder",),
        code="2",
        optional=("replies", *TRAINED),
    ),
    "replay": Spec(
        ("exchanges", "approved", *_assets(SYSTEMS[PLUS].parts)),
        ("decoding.fallback", "evaluation.contexts"),
    ),
    LM_REPLAY: Spec(
        ("exchanges", "approved", *_assets(SYSTEMS[PLUS].parts), "adapter", "lm_calibration"),
        ("decoding.fallback", "evaluation.contexts", "lm.model", "lm.url", "lm.turns"),
        on_request="--all",
    ),
    "report": Spec(
        (FILES, *_APPROVING, *_REPORTED),
        sources=("ratings",),
        code="5",
        optional=_REPORTED,
    ),
    "standings": Spec(
        (*TABLES, "word_vectors", "responder"),
        ("evaluation.contexts", "evaluation.encoder"),
        ("champion",),
        code="4",
        optional=("corpus", "word_vectors"),
    ),
    "search_index": Spec(
        ("corpus", "exchanges", *INDEXES), code="2", optional=("corpus", *INDEXES)
    ),
}


def parse_key(name: str) -> Key:
    """From `asset` or `asset[partition]`."""
    asset, _, partition = name.removesuffix("]").partition("[")
    if asset not in ASSETS:
        raise unknown("asset", asset, ASSETS)
    return Key(asset, partition or None)


def parts_of(system: str) -> list[Key]:
    """What a system answers from."""
    return [*map(key_of, SYSTEMS[system].parts)]


def own_inputs(key: Key) -> list[Key] | None:
    """The inputs of a partition that needs only some of its asset's."""
    if key.asset == "replies":
        return [Key("corpus"), *parts_of(key.name)]
    return [*map(key_of, PARTS[PART_NAMES[key]].inputs)] if key in PART_NAMES else None


def requested_by(key: Key) -> Flag | None:
    """The flag that builds it, if a plain `protoedit run` does not."""
    needs = [key, *(own_inputs(key) or ())]
    return next((flag for each in needs if (flag := ASSETS[each.asset].on_request)), None)
