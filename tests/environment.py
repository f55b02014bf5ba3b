"""The environment that tests, and the commands that they start, run in."""

import os

for name in ("PROTOEDIT_HOME", "MLFLOW_TRACKING_URI", "DAGSTER_HOME"):
    os.environ.pop(name, None)  # tests never touch a developer's own home or server
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
QUICK_JAVA = os.environ[
    "SPARK_SUBMIT_OPTS"
] = (  # short jobs never repay more compiling or checking
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
ENVIRONMENT = dict(os.environ)  # MLflow writes its tracking URI into the live one
