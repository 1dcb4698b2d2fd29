"""Datasets, fitting, DAgger, the selector net, and calibration."""
