"""The model file. Its format is described in docs/model-files.md."""
