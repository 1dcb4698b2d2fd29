"""Proofs about a control net over its whole trained range. They cover the net, not the radar."""
