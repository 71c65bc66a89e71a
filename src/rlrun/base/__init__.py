"""The small vocabulary that every layer shares."""
