"""Run folders: the one reader and writer of the format."""
