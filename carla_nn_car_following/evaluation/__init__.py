"""Metrics, suites, proof and the search for failures."""
