"""How work is started: Dagster's definitions and the command line."""
