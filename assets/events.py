"""Outputs and their staleness, as Dagster's history shows them."""

import re
from typing import Any

import dagster as dg

from assets.graph import Graph, Status
from assets.specs import ASSETS
from assets.store import Key, Output

UP_TO_DATE = "up_to_date"
_ROW_COUNTS = ("kept", "contexts", "rows", "pairs", "tokens", "words")  # the first that it has


def metadata(output: Output) -> dict[str, Any]:
    shown = {name: _shown(name, fact) for name, fact in output.facts.items()}
    counts = [output.facts[name] for name in _ROW_COUNTS if name in output.facts]
    rows = {"dagster/row_count": counts[0]} if counts else {}
    return shown | rows | {"path": dg.MetadataValue.path(output.folder)}


def materialization(key: Key, output: Output) -> dg.AssetMaterialization:
    """For an output that is not the result of its asset's step."""
    tags = {"dagster/data_version": output.version, "dagster/code_version": output.recipe.code}
    return dg.AssetMaterialization(key.asset, None, metadata(output), key.partition, tags)


def freshness(status: Status) -> dict[str, Any]:
    """`protoedit status` calls it fresh. That sees settings and files, which Dagster does not."""
    return {
        "check_name": UP_TO_DATE,
        "passed": status.state == "fresh",
        "description": status.why,
        "severity": dg.AssetCheckSeverity.WARN,
    }


def changed_freshness(graph: Graph, instance: dg.DagsterInstance) -> list[dg.AssetCheckEvaluation]:
    """For each built asset whose status is not what Dagster last heard."""
    keys = [dg.AssetCheckKey(dg.AssetKey(asset), UP_TO_DATE) for asset in ASSETS]
    last = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    evaluations = []
    for asset, key in zip(ASSETS, keys, strict=True):
        status, heard = graph.asset_status(asset), last.get(key)
        said = heard and getattr(heard.evaluation, "description", None)  # none if its run failed
        if said != status.why and (heard or status.state != "missing"):
            evaluations.append(
                dg.AssetCheckEvaluation(key.asset_key, metadata={}, **freshness(status))
            )
    return evaluations


def _shown(name: str, fact: Any) -> Any:
    if name == "sample" and fact:
        lines = [fact[0], ["---"] * len(fact[0]), *(map(_as_text, row.values()) for row in fact)]
        return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))
    if name == "table":
        return dg.MetadataValue.md(fact)
    return dg.MetadataValue.url(fact) if name == "mlflow_link" else fact


def _as_text(value: object) -> str:
    """Markdown shows any escaped punctuation as itself."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", str(value))
