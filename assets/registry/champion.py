"""The champion: naming it, and noticing that others have."""

from collections import Counter
from collections.abc import Sequence

import mlflow

from assets.home import Home
from assets.home.mlflow_file import MODEL, NAMED_URI, champions
from assets.registry import versions
from assets.registry.versions import CHALLENGER, CHAMPION, Version
from ml.runtime import atomic


def promote(home: Home | None, version: Version) -> None:
    client = mlflow.MlflowClient()
    note_promotions(home, versions.versions())
    versions.set_tag(version, "promoted", "true")
    client.set_registered_model_alias(MODEL, CHAMPION, str(version.number))
    if CHALLENGER in version.aliases:
        client.delete_registered_model_alias(MODEL, CHALLENGER)
    note_champion(home)


def note_champion(home: Home | None) -> None:
    """A server's, so that `status` need not ask it. The home's own store notes its own."""
    if home and NAMED_URI and (champion := versions.look_up(CHAMPION)):
        with atomic(home.mlflow / "champion") as draft:
            draft.write_text(str(champion.number))


def note_promotions(home: Home | None, known: Sequence[Version]) -> None:
    """Those made in MLflow's UI. Of a server's past champions, only the present one can be seen."""
    times = Counter(champions(home.mlflow) if home and not NAMED_URI else [])
    for each in known:
        given = CHAMPION in each.tags.get("titles", "")
        if max(times[each.number], CHAMPION in each.aliases) > given and not each.was_promoted:
            versions.set_tag(each, "promoted", "true")
