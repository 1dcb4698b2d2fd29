"""--mode analyze, and analyze_dataset.py."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..config import Params
from ..errors import InputError
from ..report.table import format_table
from ..training.analysis import analyse
from ..training.dataset import Dataset, find_datasets
from . import output
from .options import Options


def run(params: Params, _: Options) -> int:
    where = Path(params.data_dir)
    paths: Sequence[Path] = [where] if where.suffix == ".npz" else find_datasets(where)
    if not paths:
        raise InputError(f"{where} holds no dataset_*.npz. Record one with --mode collect.")
    rows = []
    for data in map(Dataset.load, paths):
        rows += [{"backend": data.provenance.get("backend"), **row} for row in analyse(data)]
    print(f"true gap minus radar range, in m\n{format_table(rows)}")
    output.document["datasets"] = rows
    return 0
