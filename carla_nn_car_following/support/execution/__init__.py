"""Runs independent pieces of work: here, in worker processes or on a Dask cluster."""

from .executor import Executor
from .journal import Journal

__all__ = ["Executor", "Journal"]
