"""One training loop, and the examples and recipe of each network."""
