"""`protoedit serve`: the JSON API and the chat page."""
