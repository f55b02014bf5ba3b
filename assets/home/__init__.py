"""The home folder: its settings, crawl files and lists."""

from assets.home.folder import Home
from assets.home.lists import Forgotten, Request, all_withheld
from assets.home.mlflow_file import MODEL, NAMED_URI
from assets.home.settings import SECTIONS
