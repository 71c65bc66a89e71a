"""Gymnasium and batched MuJoCo behind one interface, and the normalisers."""
