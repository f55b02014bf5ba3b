# For `dagster dev` with no DAGSTER_HOME. A home has its own, in dagster/.
telemetry:
  enabled: false
nux:
  enabled: false
