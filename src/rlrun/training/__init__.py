"""The one training loop, with evaluation and checkpoints."""
