"""A made-up desk where one customer has fifty tickets, and models of edit-plus."""

import pyarrow as pa
import pyarrow.parquet as pq

from examples.make_desk import tickets
from ml.data.exchanges import Exchanges
from ml.manifest import Manifest
from ml.model_folder import write_model_folder
from ml.parts import PartBuild
from ml.settings import DecodingSettings, MethodSettings, RepliesSettings
from ml.systems import PLUS, SYSTEMS

TICKETS = tickets(260, seed=1, regular=True)
PAST, NEW = TICKETS[:220], TICKETS[220:]


def desk_model(once):
    talks = [*map(pairs_of, PAST)]
    return once("desk", lambda folder: build(folder, talks[:200], talks[200:])) / "model"


def pairs_of(ticket):
    texts = [text for _, text in ticket.turns]
    return [*zip(texts[::2], texts[1::2], strict=True)]


def build(folder, train, validation=(), replies=RepliesSettings(), names=SYSTEMS[PLUS].parts):  # noqa: B008
    tables = Exchanges.of(train).table, Exchanges.of(validation, "validation").table
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.concat_tables(tables), folder / "exchanges")
    parts, settings = {name: folder / name for name in names}, MethodSettings(replies=replies)
    for name, place in parts.items():
        PartBuild(name, place, parts | {"exchanges": folder / "exchanges"}, settings).run()
    write_model_folder(folder / "model", parts, Manifest(DecodingSettings()))
    return folder / "model"
