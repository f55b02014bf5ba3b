"""Dagster's assets and checks."""
