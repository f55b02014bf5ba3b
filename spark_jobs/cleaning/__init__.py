"""Markup, masks, and the rules by which a pair is dropped."""
