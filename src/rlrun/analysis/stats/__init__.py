"""Statistics on arrays of scores, with no knowledge of runs or files."""
