"""The table of assets, their stored outputs, and which are stale."""

from assets.build.context import Build
from assets.build.graph import Graph
from assets.build.specs import ASSETS, FILES, REFRESHED, TRAINED
from assets.build.store import Key, Output
