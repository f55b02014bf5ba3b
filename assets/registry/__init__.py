"""MLflow: runs, versions, aliases and the pyfunc model."""
