"""The home's Dagster instance, whose history the command line and the UI share."""

import re
from typing import Any

import dagster as dg

from assets.build import Key, Output
from assets.build.graph import Graph, Status
from assets.build.specs import ASSETS, FILES, parts_of, requested_by
from assets.home import NAMED_URI, SECTIONS, Home
from ml.runtime import digest_of

UP_TO_DATE = "up_to_date"
SOURCES = {
    "crawl": "Your files, in the home's crawl/.",
    "blocklist": "The phrases to keep out, with what `protoedit forget` has recorded.",
    "approved_answers": "The home's approved.csv and hand-over.txt.",
    "settings": "The home's protoedit.toml.",
}
PARTITIONS = {FILES: "crawl_files", "replies": "systems"}  # Dagster's names for the dynamic ones
_ROW_COUNTS = "kept contexts rows pairs tokens words skeletons texts questions"  # the first found


def open_instance(home: Home) -> dg.DagsterInstance:
    instance = dg.DagsterInstance.from_config(str(home.prepare_dagster()))
    sync_partitions(Graph(home), instance)
    return instance


def sync_partitions(graph: Graph, instance: dg.DagsterInstance) -> None:
    """A partition for each crawl file, and for each system that needs nothing more asked for."""
    systems = graph.partitions["replies"]
    ready = [name for name in systems if not graph.unbuilt(filter(requested_by, parts_of(name)))]
    for kind, names in zip(PARTITIONS.values(), (graph.partitions[FILES], ready), strict=True):
        known = set(instance.get_dynamic_partitions(kind))
        for gone in known - set(names):
            instance.delete_dynamic_partition(kind, gone)
        if set(names) - known:
            instance.add_dynamic_partitions(kind, names)


def fail_killed_runs(instance: dg.DagsterInstance, tags: dict[str, str] | None = None) -> None:
    """Marks the runs in progress as failed. A dead one would hold its place in the queue."""
    status = dg.DagsterRunStatus
    begun = [status.NOT_STARTED, status.STARTING, status.STARTED, status.CANCELING]
    for run in instance.get_runs(dg.RunsFilter(statuses=begun, tags=tags)):
        if not (tags and run.parent_run_id):  # a re-execution has its parent's tags
            instance.report_run_failed(run, "Its process was killed.")


def upstream(asset: str) -> list[str]:
    """As the lineage shows it. A backfill of files reaches other partitions only by an edge."""
    spec = ASSETS[asset]
    read = {*spec.sources, "settings" if spec.settings else ""}
    files = [FILES] if asset in PARTITIONS and asset != FILES else []
    return [*files, *spec.inputs, *(name for name in SOURCES if name in read)]


def metadata(home: Home, output: Output) -> dict[str, Any]:
    shown = {name: _shown(name, fact) for name, fact in output.facts.items()}
    if link := output.facts.get("mlflow_link"):
        moved = re.sub(r"^http://127\.0\.0\.1:\d+", str(home.mlflow_address()), link)
        shown["mlflow_link"] = dg.MetadataValue.url(link if NAMED_URI else moved)
    counts = [output.facts[name] for name in _ROW_COUNTS.split() if name in output.facts]
    rows = {"dagster/row_count": counts[0]} if counts else {}
    return shown | rows | {"path": dg.MetadataValue.path(output.folder)}


def provenance(asset: str, instance: dg.DagsterInstance) -> dict[str, str]:
    """The tags that an asset's own step would get. Without them Dagster calls it unsynced."""
    tags, last = {"dagster/code_version": ASSETS[asset].code}, last_records(instance)
    for name in upstream(asset):
        made = (record := last.get(name)) and record.asset_materialization
        version = (made.tags or {}).get("dagster/data_version") if made else None
        tags[f"dagster/input_data_version/{name}"] = version or "INITIAL"
        tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
    return tags


def materialization(
    home: Home, key: Key, output: Output, tags: dict[str, str]
) -> dg.AssetMaterialization:
    tags = tags | {"dagster/data_version": output.version}
    return dg.AssetMaterialization(key.asset, None, metadata(home, output), key.partition, tags)


def verdict(check: str, fault: str) -> dict[str, Any]:
    return {"check_name": check, "passed": not fault, "description": fault or None, "metadata": {}}


def freshness(status: Status) -> dict[str, Any]:
    """`protoedit status` calls it fresh. That sees settings and files, which Dagster does not."""
    found = verdict(UP_TO_DATE, status.why)
    return found | {"passed": status.state == "fresh", "severity": dg.AssetCheckSeverity.WARN}


def report_outputs(graph: Graph, instance: dg.DagsterInstance) -> None:
    """Each that the history lacks, or has at another path or link. Then the statuses."""
    last = last_records(instance)
    for asset in [asset for asset in ASSETS if asset not in graph.partitions]:
        if output := graph.stored(key := Key(asset)):
            now = materialization(graph.home, key, output, provenance(asset, instance))
            heard = asset in last and last[asset].asset_materialization
            places = "path", "mlflow_link"
            if not heard or any(heard.metadata.get(at) != now.metadata.get(at) for at in places):
                instance.report_runless_asset_event(now)  # which hides the checks before it
                for check in (*output.passed_checks, *output.failed_checks):
                    again = dg.AssetCheckEvaluation(
                        now.asset_key, check, check in output.passed_checks, {}
                    )
                    instance.report_runless_asset_event(again)
    report_statuses(graph, instance)


def report_statuses(graph: Graph, instance: dg.DagsterInstance) -> None:
    """Brings the partitions, the sources and each check `up_to_date` into step with the home."""
    sync_partitions(graph, instance)
    files = [graph.recipe(key).inputs["the file"] for key in graph.keys(FILES)]
    contents = files, graph.lists, graph.approved, graph.settings.pick(*SECTIONS)
    for name, content in zip(SOURCES, contents, strict=True):
        # With a data version, Dagster would call all its readers unsynced, whatever had changed.
        now = dg.AssetObservation(name, metadata={"version": digest_of(content)})
        seen = instance.fetch_observations(now.asset_key, limit=1).records
        if [each.asset_observation for each in seen] != [now]:
            instance.report_runless_asset_event(now)
    keys = [dg.AssetCheckKey(dg.AssetKey(asset), UP_TO_DATE) for asset in ASSETS]
    last = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    made = last_records(instance)
    for asset, key in zip(ASSETS, keys, strict=True):
        status, heard = graph.asset_status(asset), last.get(key)
        said = heard and getattr(heard.evaluation, "description", None)  # none if it never ran
        # The UI hides a check from before the last materialization.
        hidden = heard and asset in made and heard.create_timestamp <= made[asset].timestamp
        if said != status.why or hidden:
            evaluation = dg.AssetCheckEvaluation(key.asset_key, **freshness(status))
            instance.report_runless_asset_event(evaluation)


def last_records(instance: dg.DagsterInstance) -> dict[str, dg.EventLogRecord]:
    entries = (each.asset_entry for each in instance.get_asset_records([*map(dg.AssetKey, ASSETS)]))
    return {e.asset_key.path[0]: made for e in entries if (made := e.last_materialization_record)}


def _shown(name: str, fact: Any) -> Any:
    if name == "sample" and fact:
        lines = [fact[0], ["---"] * len(fact[0]), *(map(_as_text, row.values()) for row in fact)]
        return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return dg.MetadataValue.md(fact) if name == "table" else fact


def _as_text(value: object) -> str:
    """Markdown shows any escaped punctuation as itself."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(str(value).split()))
