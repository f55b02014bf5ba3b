"""Every agent turn of some conversations answered again, and compared with what was sent."""
