"""Hard drives, and the search for failures: `python benchmarks/driving_figures.py [TABLE...] [--runs N]`.

The figures stand in docs/results.md, and are from the embedded simulator. `falsify` needs its extra.
With --tiny it only shows that it works.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from measuring import FIRST_SEED

import carla_nn_car_following as acc
from carla_nn_car_following.control.arbiter import COMFORT_LIMITS
from carla_nn_car_following.evaluation.falsify.search import STAGES
from carla_nn_car_following.report.table import format_table

COMPLAINTS, HAZARDS = (Path(__file__).with_name(name) for name in ("complaints", "hazards"))
REAL = {"lane": "camera", "radar": "production"}


def percent_of_ticks(runs, shares):
    return f"{100 * np.average(shares, weights=runs.duration):.1f}"


def column(runs):
    shares = {
        name: runs.limit_shares.map(lambda each, name=name: each.get(name, 0.0)) for name in COMFORT_LIMITS
    }
    shares |= {"all comfort limits": runs.limit_share, "supervisor": runs.supervisor_share}
    return {
        **{f"{name}, passed": int(passed.sum()) for name, passed in runs.groupby("scenario").passed},
        "collisions": int(runs.collision.sum()),
        "highest acceleration, m/s²": f"{runs.max_accel.max():.2f}",
        "min clearance at rest, m": f"{runs.min_clearance_at_rest.astype(float).min():.2f}",
        **{f"{name}, % of ticks": percent_of_ticks(runs, each) for name, each in shares.items()},
    }


def driven(folder, drivers, asked):
    """A column for each driver, which is a controller and its flags."""
    size, columns = {"seeds": 1, "duration": 1} if asked.tiny else {"seeds": 10}, {}
    for title, (net, flags) in list(drivers.items())[: 1 if asked.tiny else None]:
        runs = acc.evaluate(net, scenario=folder, seed=asked.seed, **size, **flags).runs
        columns[title] = figures = column(runs)
        for run in runs[~runs.passed].itertuples():
            print(f"{title}, {run.scenario}, seed {run.seed}: {run.reason}", file=sys.stderr)
    return [{"figure": name} | {title: each[name] for title, each in columns.items()} for name in figures]


def complaints(asked):
    return driven(COMPLAINTS, {net: (net, REAL) for net in ("nn-mpc", "nn")}, asked)


def hazards(asked):
    others = {f"nn-mpc, {each}": ("nn-mpc", REAL | {"selector": each}) for each in ("rule", "truth")}
    return driven(HAZARDS, {net: (net, REAL) for net in ("nn-mpc", "nn")} | others, asked)


def falsify(asked):
    with tempfile.TemporaryDirectory() as folder:
        found = acc.falsify(
            "nn-mpc", runs=22 if asked.tiny else asked.runs, seed=asked.seed, out=folder, **REAL
        )
    (search,) = found.document["searches"]
    rows = [*search["families"], search | {"family": "all"}]
    headings = {"family": "family", "runs": "runs", "reference_survives": "reference driver avoids"}
    headings |= {stage: stage for stage in STAGES}
    return [{heading: row[key] for key, heading in headings.items()} for row in rows]


if __name__ == "__main__":
    TABLES = {table.__name__: table for table in (complaints, hazards, falsify)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--runs", type=int, default=5000, help="of falsify")
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="the first one")
    parser.add_argument("--tiny", action="store_true")
    ASKED = parser.parse_args()
    if not set(ASKED.tables) <= TABLES.keys():
        parser.error(f"the tables are: {', '.join(TABLES)}.")
    for title in ASKED.tables or TABLES:
        print(f"\n{title}\n\n{format_table(TABLES[title](ASKED))}", flush=True)
