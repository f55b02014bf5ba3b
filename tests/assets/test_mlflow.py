import json
import subprocess
import sys

import mlflow
import pandas as pd
import pytest

from assets.build import Graph
from assets.build.store import Store
from assets.home import Home

MESSAGE = "Who sells owls near Lima?"


@pytest.fixture
def client(built_home):
    mlflow.set_tracking_uri(f"sqlite:///{built_home}/mlflow/mlflow.db")
    return mlflow.MlflowClient()


def test_a_training_run_has_its_settings_data_curves_and_weights(built_home, client):
    store = Store(Home(built_home))
    editor = store.require("editor")
    run = client.get_run(editor.facts["mlflow_run"])
    assert run.info.status == "FINISHED"
    assert run.data.params["training.rate"] == "0.01"
    assert run.data.tags["data_version"] == Graph(Home(built_home)).data_version
    assert run.data.metrics["perplexity"] == editor.facts["perplexity"]
    assert (
        len(client.get_metric_history(run.info.run_id, "validation_loss"))
        == editor.facts["epochs"] + 1
    )
    assert "weights.safetensors" in {file.path for file in client.list_artifacts(run.info.run_id)}


def test_scores_are_logged_by_system(built_home, client):
    facts = Store(Home(built_home)).require("scores").facts
    logged = client.get_run(facts["mlflow_run"]).data.metrics
    assert logged["systems/edit-default/greedy"] == facts["systems"]["edit-default"]["greedy"]


def test_the_champion_answers_as_the_command_does(built_home, client, protoedit):
    assert str(client.get_model_version_by_alias("protoedit", "champion").version) == "1"
    model = mlflow.pyfunc.load_model("models:/protoedit@champion")
    expected = json.loads(protoedit("reply", MESSAGE, "--json", "--home", built_home))
    table = pd.DataFrame({"id": ["7"], "context": [MESSAGE]})
    for given in (
        MESSAGE,
        [MESSAGE],
        table,
        table["context"],
        {"context": MESSAGE},
        {"context": [MESSAGE]},
    ):
        assert model.predict(given) == [expected]
    assert model.predict([MESSAGE], params={"system": "retrieval-default"})[0]["inserted"] == {}
    assert model.predict(MESSAGE, params={"min_confidence": 1.0})[0]["abstained"]
    (after,) = model.predict({"context": "Who sells?", "history": [MESSAGE, "Which ones?"]})
    assert after["reply"] != model.predict("Who sells?")[0]["reply"]
    with pytest.raises(mlflow.MlflowException, match="several columns"):
        model.predict(table.rename(columns={"context": "text"}))
    by_alias = protoedit(
        "reply", MESSAGE, "--json", "--home", built_home, "--model", "models:/protoedit@champion"
    )
    assert json.loads(by_alias) == expected


def test_the_registered_model_carries_its_own_code(client, tmp_path):
    folder = mlflow.artifacts.download_artifacts("models:/protoedit/1", dst_path=str(tmp_path))
    program = (
        "import mlflow, sys; mlflow.pyfunc.load_model(sys.argv[1]); import ml; print(ml.__file__)"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", program, folder], capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path)), done.stderr
    assert not [*tmp_path.rglob("uv.lock"), *tmp_path.rglob("pyproject.toml")]
    assert not list(tmp_path.rglob("*.pkl")) + list(tmp_path.rglob("*.nb[ic]"))
