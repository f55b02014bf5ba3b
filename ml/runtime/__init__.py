"""Devices, workers, progress, errors and atomic writes."""
