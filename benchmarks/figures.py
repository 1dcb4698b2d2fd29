"""Measures the figures of docs/results.md. It prints Markdown tables, and draws plots in --out.

Each measurement is kept in --out. With --resume, those found there are used again, also by other parts.
"""

import argparse
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from drawing import plot_stopping
from measuring import DRIVERS, Bench, Size
from stopped_cars import stops_up_to

from carla_nn_car_following.evaluation.summary import poisson_upper_bound
from carla_nn_car_following.report.table import format_table
from carla_nn_car_following.support.errors import AccError

HEADLINE = [name for name in DRIVERS if not name.endswith((", rule", ", net", ", truth"))]
SELECTORS = [f"{net}, {selector}" for net, selector in product(("nn-mpc", "nn"), ("net", "rule", "truth"))]
PLAIN = ["nn-mpc", "nn", "classic", "idm", "mpc", "reference"]


def counts(flags_by_heading):
    """How many runs have each flag. The heading says out of how many."""
    return {f"{heading}, of {len(flags):,}": int(flags.sum()) for heading, flags in flags_by_heading.items()}


def mean(runs, metric):
    """None where no run has a value."""
    values = runs[metric].dropna()
    return float(values.mean()) if len(values) else None


def percent_of_ticks(runs, metric):
    return 100 * float(np.average(runs[metric], weights=runs.duration))


def axis(runs, name):
    return runs["axes"].map(lambda axes: axes[name])


def mishaps(runs):
    return {
        "km": round(runs.distance.sum() / 1000),
        "collisions": int(runs.collision.sum()),
        "reference driver avoids": int(runs.reference_survives.eq(True).sum()),
        "phantom brakings": int(runs.phantom_brakings.sum()),
    }


def overview(ncap, everyday, random, standard):
    return {
        **counts({"ncap passed": ncap.passed, "everyday passed": everyday.passed}),
        "min clearance in those m": max(float(pd.concat([ncap, everyday]).min_clearance.min()), 0.0),
        **{f"random: {heading}": figure for heading, figure in mishaps(random).items()},
        "random: gap RMSE m": mean(random, "gap_rmse"),
        "random: relative speed RMSE m/s": mean(random, "v_rel_rmse"),
        "standard: gap error m": mean(standard, "mean_abs_gap_error"),
        "standard: RMS jerk m/s³": mean(standard, "rms_jerk"),
    }


def headline(bench):
    """Every controller, with the camera's lane and the production radar."""
    yield bench.table("All controllers", HEADLINE, "camera", overview)


def ideal(bench):
    """The same with the map and the automotive radar."""
    yield bench.table("All controllers", HEADLINE, "map", overview)


def closest(bench):
    """Euro NCAP's runs at the suite's time gap, and at 0.8 s."""

    def row(ncap):
        return {
            **counts({"ncap passed": ncap.passed}),
            "collisions": int(ncap.collision.sum()),
            "min clearance in a passed run m": float(ncap.min_clearance[ncap.passed].min()),
        }

    for world in ("camera", "camera, closest"):
        yield bench.table(
            "Euro NCAP", ["nn-mpc", "nn-mpc without supervisor", "nn", "classic", "idm"], world, row
        )
    for world in ("map", "map, closest"):
        yield bench.table("Euro NCAP", ["nn-mpc"], world, row)


def selection(bench):
    """The selector's net beside its rule, with the camera's lane."""

    def passes(everyday, ncap):
        speed = axis(ncap, "ego_kmh")
        faster = {f"ncap at {kmh} km/h": ncap.passed[speed == kmh] for kmh in (110, 120, 130)}
        return counts({"everyday": everyday.passed, "ncap to 100 km/h": ncap.passed[speed <= 100]} | faster)

    def traffic(random):
        return mishaps(random) | {metric: mean(random, metric) for metric in SELECTION_METRICS}

    yield bench.table("Runs passed, net and rule", SELECTORS, "camera", passes)
    yield bench.table("Random traffic, net and rule", SELECTORS, "camera", traffic)


SELECTION_METRICS = ("lead_acquired_late", "lead_released_late", "false_leads_per_km", "lead_missed_share")


def no_lane(bench):
    """The selector's net beside its rule, with no lane at all."""

    def row(ncap, everyday, harmless):
        stopped = ncap.group.str.startswith("CCRs") | (ncap.group == "cut-out")
        slow = axis(ncap, "ego_kmh") <= 70
        return counts(
            {
                "ncap collisions: moving target": ncap.collision[~stopped],
                "stopped target, to 70 km/h": ncap.collision[stopped & slow],
                "stopped target, faster": ncap.collision[stopped & ~slow],
                "everyday passed": everyday.passed,
                "everyday collisions": everyday.collision,
                "harmless drives with phantom braking": harmless.phantom_brakings > 0,
            }
        )

    yield bench.table("No lane, net and rule", SELECTORS, "none", row)


def stopping(bench):
    """The speed up to which nn-mpc stops for a stopped car, by bend. It draws stopping.png."""
    selectors, speeds = {f"nn-mpc, {name}": name for name in ("net", "rule")}, {}
    for panel, world in {"With the camera's lane": "camera", "With no lane": "none"}.items():
        title, rows = bench.table(
            "Stops up to, in km/h", selectors, world, lambda stopped: stops_up_to(stopped)
        )
        speeds[panel] = {selectors.get(row["controller"], "net"): row for row in rows}  # --tiny drives idm
        yield title, rows
    plot_stopping(bench.file("stopping.png"), speeds)


def _crashes(r157):
    grids = r157.groupby("group", sort=False).collision
    return {f"{grid}, % of {len(crashed):,}": 100 * float(crashed.mean()) for grid, crashed in grids}


def cut_ins(bench):
    """UN R157's grids, net beside rule."""
    yield bench.table("UN R157 crashes, net and rule", SELECTORS, "map", _crashes)


def r157(bench):
    """UN R157's grids, for the controllers that see the ground truth."""
    yield bench.table("UN R157 crashes", ["classic", "idm", "reference"], "map", _crashes)


def _rates(runs):
    events = mishaps(runs)
    thousands = runs.distance.sum() / 1e6
    bounds = {
        f"{event} in 1,000 km, at most (95 %)": float(poisson_upper_bound(events[event]) / thousands)
        for event in ("reference driver avoids", "phantom brakings")
    }
    shares = {f"{name} %": percent_of_ticks(runs, metric) for name, metric in SHARES.items()}
    return events | bounds | shares


SHARES = {
    "ticks within the ISO limits": "comfort_share",
    "supervisor share": "supervisor_share",
    "comfort limit share": "limit_share",
}


def random(bench):
    """Rates in random traffic, and who sets the pedal."""
    for world in ("camera", "map"):
        yield bench.table("Random traffic", ["nn-mpc", "nn"], world, lambda random: _rates(random))


def long(bench):
    """Ten times --km of random traffic for nn-mpc, on seeds that no other part uses."""
    yield bench.table("A long drive", ["nn-mpc"], "camera", lambda long: _rates(long))


def standard(bench):
    """The four standard scenarios on the standard radar."""

    def row(standard):
        errors = standard.groupby("scenario", sort=False).mean_abs_gap_error.mean()
        return {
            **counts({"collisions": standard.collision}),
            **{f"gap error, {scenario} m": float(error) for scenario, error in errors.items()},
            "RMS jerk m/s³": mean(standard, "rms_jerk"),
            "pedal travel, decelerate": mean(standard[standard.scenario == "decelerate"], "pedal_travel"),
            "gap RMSE m": mean(standard, "gap_rmse"),
            "relative speed RMSE m/s": mean(standard, "v_rel_rmse"),
        }

    yield bench.table("Standard scenarios", HEADLINE, "default", row)


def suites(bench):
    """The maneuvers and the platoon."""

    def row(maneuvers, platoon):
        return {
            **counts({"maneuvers passed": maneuvers.passed, "platoon passed": platoon.passed}),
            "highest mean dip ratio of a car": float(platoon.groupby("car").dip_ratio.mean().max()),
        }

    yield bench.table("Maneuvers and platoon", PLAIN, "map", row)


def traces(bench):
    """Recorded leads. It needs --recordings."""

    def row(traces):
        matched = traces.scenario.str.endswith(" matched")
        usual, beside = traces[~matched], traces[matched]
        figures = {
            **counts({"passed": usual.passed}),
            "collisions": int(usual.collision.sum()),
            "min clearance m": float(usual.min_clearance.min()),
            "ticks within the ISO limits %": percent_of_ticks(usual, "comfort_share"),
        }
        for metric in ("time_gap", "rms_accel_1s", "oscillation_ratio") * bool(len(beside)):
            for whose, column in (("ours", metric), ("the real ACC", f"real_{metric}")):
                figures[f"{metric}, median of {len(beside)}: {whose}"] = float(beside[column].median())
        return figures

    if bench.size.recordings:
        yield bench.table("Recorded leads", PLAIN, "map", row)
    else:
        print("traces is left out: give --recordings FOLDER.", file=sys.stderr)


def _output_of(bench, script, *flags):
    kept = bench.file(f"{script}.md")
    if not (bench.resume and kept.exists()):
        tiny = ["--tiny"] if bench.size.tiny else []
        command = [sys.executable, Path(__file__).with_name(f"{script}.py"), *flags, *tiny]
        kept.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return f"benchmarks/{script}.py", kept.read_text()


def selector(bench):
    """The selector's net beside its rule, in open loop. It draws net-against-rule.png."""
    yield _output_of(bench, "selector_figures", "--out", bench.folder)


def openscenario(bench):
    """The ALKS and Euro NCAP files, if they are there."""
    yield _output_of(bench, "openscenario_figures")


def mpc(bench):
    """nn-mpc beside its teacher, and on cars that differ from the model."""
    yield _output_of(bench, "mpc_figures")


def driving(bench):
    """Drives that owners complain of, hazards, and the search for failures."""
    yield _output_of(bench, "driving_figures")


def speed(bench):
    """Steps a second, and the cost of sweeps and of grading."""
    yield _output_of(bench, "speed")
    yield _output_of(bench, "comparisons")


SCRIPTS = selector, openscenario, mpc, driving, speed
PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (
        *(headline, ideal, closest, selection, no_lane, stopping, cut_ins, r157, random),
        *(standard, suites, traces, *SCRIPTS, long),
    )
}


def arguments():
    parts = "\n".join(f"  {name:12} {part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{parts}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="all, if none is named")
    parser.add_argument("--seeds", type=int, default=10, help="for each case; default 10")
    parser.add_argument("--km", type=int, default=10_000, help="of random traffic; default 10000")
    parser.add_argument("--sample", type=int, help="cases of r157; default all")
    parser.add_argument("--recordings", default="", metavar="FOLDER", help="for the part traces")
    parser.add_argument("--drivers", nargs="+", choices=DRIVERS, metavar="ROW", help="only these rows")
    parser.add_argument("--tiny", action="store_true", help="one row and a few runs, to see that it works")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    parser.add_argument("--out", type=Path, default=Path("out/figures"), help="default out/figures")
    parser.add_argument("--resume", action="store_true", help="only if code and nets are unchanged")
    found = parser.parse_args()
    for name in set(found.parts) - PARTS.keys():
        parser.error(f"unknown part {name!r}. Choose from: {', '.join(PARTS)}.")
    return found


def main():
    asked = arguments()
    size = Size(asked.seeds, asked.km, asked.sample, asked.recordings, asked.tiny)
    bench = Bench(size, asked.out, asked.jobs, asked.resume, asked.drivers)
    # At the tiny size, the parts that only call other scripts are left to those.
    for name in asked.parts or [name for name in PARTS if not (asked.tiny and PARTS[name] in SCRIPTS)]:
        start = time.monotonic()
        for title, table in PARTS[name](bench):
            print(f"\n### {title}\n\n{table if isinstance(table, str) else format_table(table)}", flush=True)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except AccError as error:
        sys.exit(f"error: {error}")
