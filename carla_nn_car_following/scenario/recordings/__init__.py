"""Reads other people's recordings of a drive."""
