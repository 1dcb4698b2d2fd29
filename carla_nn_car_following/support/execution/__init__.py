"""Runs independent pieces of work: here, in worker processes or on a Dask cluster."""
