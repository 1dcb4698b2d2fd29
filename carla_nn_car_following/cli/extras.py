"""The optional recordings of a single run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..controllers import Controller
from ..evaluation.runs import Observer
from ..scenario.case import Case
from . import output
from .options import Options


@contextmanager
def open_extras(
    case: Case, controller: Controller, options: Options, label: Sequence[object]
) -> Iterator[list[Observer]]:
    """Observers for a run. Each saves what it has, however the run ends."""
    observers: list[Observer] = []
    with ExitStack() as stack:
        if case.params.uses_carla and "camera" in case.params.sensor_names:
            from ..report.dashcam import Dashcam

            dashcam = Dashcam()
            observers.append(dashcam.add)
            path = Path(case.params.out) / f"{output.run_name(controller.name, case, label)}_dashcam.gif"
            stack.callback(lambda: dashcam.save(path) and print(f"wrote {path}"))
        if options.bag:
            from ..report.bag import BagRecorder

            folder = output.labelled(Path(options.bag).resolve(), label) if label else Path(options.bag)
            bag = BagRecorder(folder)
            observers.append(bag)
            stack.callback(lambda: bag.close() and print(f"wrote {folder}"))
        yield observers
