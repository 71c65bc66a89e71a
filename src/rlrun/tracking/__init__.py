"""Views of a study while it runs."""
