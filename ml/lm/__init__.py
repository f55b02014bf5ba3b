"""edit-lm: a pretrained language model as the editor. docs/edit-lm.md describes it."""
