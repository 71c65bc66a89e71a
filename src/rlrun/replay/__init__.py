"""Stored experience for off-policy learning."""
