"""Measures of the networks and of their replies."""
