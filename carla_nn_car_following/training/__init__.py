"""Datasets, fitting and DAgger."""
