"""Which of a home's outputs answer a message."""

from assets.build import model_parts
from assets.graph import Graph
from assets.specs import parts_of, requested_by
from assets.withholding import all_withheld
from ml.responder import Responder
from ml.settings import RetrievalSettings


def latest_responder(graph: Graph, system: str | None) -> Responder:
    """The last `responder`. A baseline or an ablation answers once its own parts are built."""
    parts, withheld = parts_of(system) if system else [], all_withheld(graph.home)
    if any(map(requested_by, parts)) and not graph.unbuilt(parts):
        folders = model_parts({key: graph.store.require(key) for key in parts})
        return Responder(folders, graph.settings.decoding, RetrievalSettings(), withheld=withheld)
    return Responder.load(graph.latest("responder").folder, withheld=withheld)
