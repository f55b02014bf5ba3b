"""Each stage beside its peer. `make bench` runs them; docs/performance.md holds the figures."""
