"""Details: the names, numbers, dates, places, ids and links that belong to one conversation."""
