"""What `registry.keep` may remove, and a store from an earlier MLflow."""

import sqlite3
from contextlib import closing

import mlflow
import pytest
from alembic import command
from mlflow.store.db.utils import _get_alembic_config

from assets.build import Graph
from assets.home import Home
from assets.registry import versions as registry
from assets.registry.runs import use_mlflow
from assets.registry.variants import register_checkpoints
from ml import Responder, UserError


def test_copies_and_champions_from_the_ui_are_kept(home_copy):
    use_mlflow(home_copy)
    home, client = Home(home_copy), mlflow.MlflowClient()
    for _ in range(3):
        register_checkpoints(Graph(home), {})
    client.copy_model_version("models:/protoedit/2", "production")
    for number in (3, 1):  # with no command of ours between
        client.set_registered_model_alias("protoedit", "champion", str(number))
    home.override({"registry.keep": "1"})
    register_checkpoints(Graph(home), {})

    assert [each.number for each in registry.versions()] == [1, 2, 3, 5]
    with registry.downloaded("models:/production/1", home) as folder:
        assert not Responder.load(folder).reply("Who sells tea?").fallback


def test_a_store_of_an_earlier_mlflow_is_backed_up_and_migrated(home_copy):
    database = home_copy / "mlflow/mlflow.db"
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-2")

    def revision(file):
        with closing(sqlite3.connect(file)) as store:
            return store.execute("SELECT version_num FROM alembic_version").fetchone()

    before = revision(database)
    use_mlflow(home_copy)
    assert registry.find("champion").number == 1
    (backup,) = Home(home_copy).backups.iterdir()
    assert revision(backup) == before != revision(database)

    with closing(sqlite3.connect(database)) as store, store:
        store.execute("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(UserError, match="a later MLflow"):
        use_mlflow(home_copy)
