"""Which optional extras are installed. It loads none of them, so `status` can ask."""

from importlib.util import find_spec


def has_relevance() -> bool:
    return bool(find_spec("sentence_transformers"))
