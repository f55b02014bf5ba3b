"""The comparison, set out for a reader: as a page, in Markdown and in LaTeX."""
