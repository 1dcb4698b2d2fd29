"""The simulator that needs no server."""
