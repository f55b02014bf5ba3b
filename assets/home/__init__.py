"""The home folder: its settings, crawl files and lists."""
