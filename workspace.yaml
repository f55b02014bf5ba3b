load_from:
  - python_module: pipeline.definitions
