"""edit-plus: it chooses a past reply's skeleton, and fills its slots from this conversation."""
