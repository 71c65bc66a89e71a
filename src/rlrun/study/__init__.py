"""Configurations times seeds, planned as stacks and run in worker processes."""
