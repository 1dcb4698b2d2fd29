"""--mode calibrate: measure the pedal response on the chosen backend, and write it as a vehicle file."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path

import yaml

from ..config import Params
from ..declared import build
from ..errors import InputError, SimulatorError
from ..files import prepare_folder, write_text
from ..training.calibration import SPEEDS, fit_measurements, measure
from ..vehicle import Vehicle, load_vehicle
from . import output
from .options import Options


def run(params: Params, options: Options) -> int:
    known, path = load_vehicle(params.vehicle), Path(params.out) / f"vehicle_{params.backend_name}.yaml"
    prepare_folder(path.parent)
    print(f"stepping the pedals in {len(SPEEDS)} runs (backend: {params.backend_name})", flush=True)
    measured = measure(params)
    fitted = replace(fit_measurements(measured, known), name=f"calibrated-{params.backend_name}")
    try:
        build(Vehicle, asdict(fitted))
    except InputError as error:
        raise SimulatorError(
            f"the measured car does not fit the formula ({error}) Try another --town."
        ) from error

    print(f"\n{'':12}{known.name[:10]:>10}{'measured':>10}")
    for key, value in list(asdict(fitted).items())[1:]:
        print(f"{key:12}{getattr(known, key):10g}{value:10g}")
    speeds = measured.speed[measured.usable]
    figures = {
        "fit_rmse": measured.error_of(fitted),
        "built_in_rmse": measured.error_of(known),
        "distance_from_built_in": measured.distance(fitted, known),
    }
    summary = [
        f"{len(speeds)} ticks from {speeds.min():.1f} to {speeds.max():.1f} m/s ({params.backend_name})",
        f"RMS error of the fit {figures['fit_rmse']:.2f} m/s², "
        f"of {known.name!r} {figures['built_in_rmse']:.2f} m/s²",
        f"their steady accelerations lie {figures['distance_from_built_in']:.2f} m/s² apart (RMS)",
    ]
    print("", *summary, sep="\n")
    header = "".join(f"# {line}\n" for line in summary)
    write_text(output.announce(path), header + yaml.safe_dump(asdict(fitted), sort_keys=False))
    print(f"use it with --vehicle {path}")
    output.document.update(backend=params.backend_name, path=str(path), vehicle=asdict(fitted), **figures)
    return 0
