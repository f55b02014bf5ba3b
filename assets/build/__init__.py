"""The table of assets, their stored outputs, and which are stale."""
