"""Odd names, and an environment that was set up for other programs."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests import made_up
from tests.environment import ENVIRONMENT

CASES = Path(__file__).parents[1] / "spark_jobs/cases"
FILE_SYSTEM = """<configuration><property>
<name>fs.defaultFS</name><value>madeup://cluster</value>
</property></configuration>"""


def test_odd_names_and_another_programs_variables(protoedit, built_home, tmp_path):
    home = shutil.copytree(built_home, tmp_path / "homes" / "a%20b q?x#y:z")
    (tmp_path / "core-site.xml").write_text(FILE_SYSTEM)
    others = {
        "MLFLOW_RUN_ID": "theirs",
        "SPARK_HOME": str(tmp_path),
        "HADOOP_CONF_DIR": str(tmp_path),
    }
    do = partial(protoedit, env={"PROTOEDIT_HOME": str(home), **others})
    new = [(f"Any quokkas in room {number}?", "Quokkas fill it.") for number in range(20)]
    added = do("add", made_up.write_tsv(tmp_path / "_chat [10:00].csv", new), CASES / "slack")
    assert "crawl/trip: 1 pairs; 1 left out as system_event" in added
    do("refresh")

    assert "fill it." in do("reply", "Any quokkas?", "--model", "models:/protoedit@champion")
    assert [each["version"] for each in json.loads(do("models", "list", "--json"))] == [1, 2]
    assert [*home.parent.iterdir()] == [home]


def test_search_works_where_numba_can_cache_nothing():
    program = (
        "from numba.core import caching; caching.CacheImpl._locator_classes.clear();"
        "from ml.retrieval.postings import distinct; import numpy as np;"
        "print(distinct(np.array([2, 2], 'i4'), np.array([0, 2]), np.arange(1))[0])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=ENVIRONMENT
    )
    assert done.stdout == "[2]\n", done.stderr
