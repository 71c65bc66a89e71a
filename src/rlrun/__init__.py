"""Deep reinforcement learning studies that hold up."""
