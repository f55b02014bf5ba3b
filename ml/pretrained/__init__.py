"""Models that others trained: a sentence encoder, and a recogniser of names."""
