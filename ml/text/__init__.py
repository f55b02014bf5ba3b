"""Tokens, their spelling, and phrases to look for."""
