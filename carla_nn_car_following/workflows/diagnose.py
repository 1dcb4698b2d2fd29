"""Full throttle from each of CARLA's spawn points, to find those that a car can leave."""

from contextlib import closing
from dataclasses import asdict

from ..backends.carla_client import require_carla
from ..support.errors import InputError
from .job import Job, Outcome

DEFAULT_DURATION = 5.0  # s, unless --duration is given
CRASH_SPEED_SHARE = 0.5  # a car that ends below this share of its top speed has hit something


def diagnose(job: Job) -> Outcome:
    params = job.params
    if not params.uses_carla:
        raise InputError(
            "only CARLA has spawn points to diagnose. Give --host, or --backend carla on its machine."
        )
    require_carla()
    from ..backends.carla_client.inspection import try_spawn_points

    duration = params.duration or DEFAULT_DURATION
    rows: list[dict[str, object]] = []
    with closing(try_spawn_points(params, duration)) as reports:
        for report in reports:
            if not rows:
                job.say(f"{report.town}: {duration:g} s at full throttle, wheels straight (backend: carla)")
                job.say("spawn     x (m)     y (m)  lane ahead (m)  driven (m)  top speed (m/s)  verdict")
            if (trial := report.trial) is None:
                verdict, figures = "occupied", f"{'-':>10}  {'-':>15}"
            else:
                kept_going = trial.final_speed > CRASH_SPEED_SHARE * trial.top_speed
                verdict = "stuck" if not trial.moved else "ok" if kept_going else "hit something"
                figures = f"{trial.distance:10.1f}  {trial.top_speed:15.1f}"
            place = f"{report.index:5}  {report.x:8.1f}  {report.y:8.1f}  {report.road_ahead:14}"
            job.say(f"{place}  {figures}  {verdict}")
            rows.append({**asdict(report), "verdict": verdict})
    good = sum(row["verdict"] == "ok" for row in rows)
    text = f"{good} of {len(rows)} spawn points are ok. Choose one with --spawn-index."
    return Outcome({"backend": "carla", "spawn_points": rows}, text)
