"""Pure maths on tensors: returns, targets and losses."""
