"""An adaptive cruise control made of two small NumPy networks."""

__version__ = "0.1.0"
