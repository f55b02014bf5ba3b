"""edit-plus: the pairs nearest a message, what they agree on, and edits towards that."""
