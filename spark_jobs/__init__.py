"""Data at scale: file readers, cleaning, splitting and mining."""
