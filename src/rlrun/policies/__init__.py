"""Using what was trained: loading, evaluating, recording and exporting final policies."""
