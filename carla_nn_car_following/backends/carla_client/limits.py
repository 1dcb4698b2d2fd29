"""What CARLA cannot stage of a case. This module needs no `carla`."""

from ...car.vehicle import VEHICLES
from ...config import Params
from ...scenario.case import Case
from ...scenario.model import Road
from ...support.errors import InputError
from .own_road import generated_road_for, is_standard, wants_town


def refuse_embedded_only(params: Params) -> None:
    """CARLA cannot weaken the car as these flags ask. A pass with the normal car would mislead the user."""
    for name in ("decel_limit", "pedal_gain", "extra_delay"):
        if name in params.given and getattr(params, name) != getattr(Params, name):
            raise InputError(
                f"CARLA cannot apply --{name.replace('_', '-')}. Leave it out, or use the embedded simulator."
            )


def not_staged(case: Case) -> list[str]:
    """Each part of the case that only the embedded simulator plays."""
    params, scenario, generated = case.params, case.scenario, generated_road_for(case)
    road, actors, types = scenario.road, scenario.vehicles, {actor.type for actor in scenario.vehicles}
    other_car = params.vehicle.lower() in VEHICLES.keys() - {"model3"}
    parts = {
        "the deceleration clamp": params.decel_limit is not None,
        "the pedal gain": params.pedal_gain != 1,
        "the extra pedal delay": params.extra_delay > 0,
        f"the {params.vehicle} (the ego is a Model 3)": other_car,
        "the vehicles' lengths and widths": any(each.length or each.width or each.height for each in actors),
        "the size of a truck (CARLA's is 8.5 by 2.9 m)": "truck" in types,
        "buses (a truck stands in)": "bus" in types,
        "obstacles (a car stands in)": "obstacle" in types,
        "bridges and signs": bool(road.overhead),
        "the rails (walls would block somebody)": generated
        and road.guard_rails
        and not generated.road.guard_rails,
        "the road (the town stands in)": wants_town(case) and road != Road() and not is_standard(scenario),
        "a road of over 10 km (the town stands in)": not generated and not wants_town(case),
    }
    return [part for part, asked in parts.items() if asked]
