"""The home's Dagster instance, whose history the command line and the UI share."""

import dagster as dg

from assets.crawl import crawl_files
from assets.home import Home
from assets.specs import CRAWL_FILES


def open_instance(home: Home) -> dg.DagsterInstance:
    """With one partition for each file that is in `crawl/` now."""
    instance = dg.DagsterInstance.from_config(str(home.prepare_dagster()))
    files = crawl_files(home)
    for gone in set(instance.get_dynamic_partitions(CRAWL_FILES)) - set(files):
        instance.delete_dynamic_partition(CRAWL_FILES, gone)
    instance.add_dynamic_partitions(CRAWL_FILES, files)
    return instance
