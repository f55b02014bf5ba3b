"""A module for each platform's export, with `recognises` and `read`."""
