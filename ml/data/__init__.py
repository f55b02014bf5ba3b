"""The corpus, as text and as token ids."""
