"""Proofs about a control net over its whole trained range. They cover the net, not the radar."""

from .properties import PROPERTIES, Property
from .prover import Verdict, verify

__all__ = ["PROPERTIES", "Property", "Verdict", "verify"]
