"""`forget`. Start at forget.py."""
