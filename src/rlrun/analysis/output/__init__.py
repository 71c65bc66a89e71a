"""A report as tables, figures and a page."""
