"""The responder that a command means, with the home's lists as they are now."""

from functools import partial
from pathlib import Path

from assets.build import Graph
from assets.build.context import folders_of
from assets.build.specs import parts_of, requested_by
from assets.home import Home, all_withheld
from assets.home.approved import approved_in
from ml.data.approved import Approved
from ml.manifest import Manifest
from ml.responder import Responder, Wanted


def is_registered(model: str) -> bool:
    return model.startswith("models:/")


def open_responder(home: Path | None, model: str | None, systems: Wanted = (None,)) -> Responder:
    """`model` is a folder or a models:/ URI. With none it is the home's latest build, beside which
    a baseline or an ablation answers as soon as its own parts are built."""
    responder = _loaded(home, model, systems)
    if opened := Home.find(home):
        follow_approved(responder, opened, model)
    return responder


def follow_approved(responder: Responder, home: Home, model: str | None) -> None:
    """A model folder may be from elsewhere, so it keeps a list of its own that the home lacks."""
    lists, own = approved_in(home), responder.approved
    if model and not is_registered(model):
        entries = lists.entries if home.approved_file.exists() else own.entries
        lists = Approved(entries, lists.hand_over or own.hand_over)
    responder.follow(lists)


def _loaded(home: Path | None, model: str | None, systems: Wanted) -> Responder:
    withheld = all_withheld(opened := Home.find(home))
    load, lm = partial(Responder.load, withheld=withheld, systems=systems), None
    if opened:
        lm = opened.settings().served_lm
    if model and is_registered(model):
        from assets.registry.runs import use_mlflow
        from assets.registry.versions import downloaded

        use_mlflow(home)
        with downloaded(model, opened) as folder:
            return load(folder, lm=lm)
    if model:
        return load(model, lm=lm)
    graph = Graph(Home.open(home))
    parts = [key for system in systems or () if system for key in parts_of(system)]
    if any(map(requested_by, parts)) and not graph.unbuilt(parts):
        folders = folders_of({key: graph.store.require(key) for key in parts})
        return Responder(folders, Manifest(graph.settings.decoding), withheld=withheld)
    return load(graph.latest("responder").folder, lm=graph.settings.lm)
