"""The episodes of the random suite. Training never draws from here.

A lead and a second vehicle, the "weaver", drive one maneuver after another. The weaver changes in and out
of our lane. Other vehicles pass in the third lane. All of it is scripted by time from exact kinematics, so
every controller meets the same traffic and no vehicle drives through another. Every sixth episode is in town.
"""

from dataclasses import replace
from random import Random

from ...scenario.model import BODY_SIZES, Actor, Ego, Overhead, Road, Scenario, Segment
from ...signals import LANE_WIDTH
from .scripted import ScriptedVehicle
from .town_traffic import town

LAST_MANEUVER = 150.0  # s, after which no new maneuver starts
MAX_SIDEWAYS = 2.3  # m/s² in a bend at the set speed
TOWN_EVERY = 6  # episodes
_BODIES = ("car",) * 11 + ("van",) * 3 + ("truck", "truck", "bus") + ("motorcycle",) * 3


class _MainRoadTraffic:
    """Between maneuvers both vehicles drive at one speed, the weaver in the side lane."""

    def __init__(self, rng: Random, headway: float) -> None:
        self.rng, self.uniform, self.headway = rng, rng.uniform, headway
        self.set_speed = rng.choice((14.0, 19.5, 22.0, 28.0, 28.0, 33.0, 33.0, 36.0))
        self.side, self.t = rng.choice((-1, 1)), 3.0
        self.start_speed = speed = self._cruising_speed()
        self.lead = ScriptedVehicle(
            rng.choice(_BODIES), 0, self.uniform(-0.5, 0.5), self._clearance(speed), speed
        )
        beside = self.uniform(-10, 50)
        self.weaver = ScriptedVehicle(rng.choice(_BODIES), self.side, self.uniform(-0.3, 0.3), beside, speed)
        self.ego_places = [(0.0, 0.0)]  # times, and how far the ego should have driven by then
        maneuvers = (self._slow_down, self._stop, self._open_road, self._straddle_line, *[self._cut_in] * 3)
        while self.t < LAST_MANEUVER:
            rng.choice(maneuvers)()
            self.ego_places.append((self.t, self.lead.rear_at(self.t) - self._clearance(self.lead.speed)))

    def _clearance(self, speed: float) -> float:
        """The clearance that the ego is expected to keep."""
        return 1.0 + self.headway * speed

    def _cruising_speed(self) -> float:
        return self.uniform(0.65 * self.set_speed, self.set_speed - 2.5)

    def _both_go(self, speed: float, rate: float, then_wait: float) -> None:
        self.t = max(each.go(self.t, speed, rate) for each in (self.lead, self.weaver)) + then_wait

    def _resume(self) -> None:
        self._both_go(self._cruising_speed(), self.uniform(1.0, 2.2), self.uniform(3, 6))

    def _slow_down(self) -> None:
        self._both_go(self.lead.speed * self.uniform(0.3, 0.8), self.uniform(1, 5), self.uniform(0.5, 4))
        self._resume()

    def _stop(self) -> None:
        """One stop in four is an emergency. The queue may crawl on before it clears."""
        rate = self.uniform(5, 7) if self.rng.random() < 0.25 else self.uniform(1.5, 4)
        self._both_go(0.0, rate, self.uniform(2, 18))
        if self.rng.random() < 0.4:
            self._both_go(self.uniform(0.5, 6), self.uniform(1, 2), self.uniform(0.5, 3))
            self._both_go(0.0, self.uniform(1, 3), self.uniform(1, 4))
        self._resume()

    def _open_road(self) -> None:
        """The lead draws far away, and the ego comes up to it at the end of a jam."""
        began, speed = self.t, self.lead.speed
        ego = self.lead.rear_at(began) - self._clearance(speed) - (self.set_speed - speed) ** 2 / 4
        self._both_go(self.set_speed + self.uniform(6, 10), 2.0, self.uniform(8, 16))
        jam = 0.0 if self.rng.random() < 0.5 else self.uniform(2, self.set_speed / 2)
        self._both_go(jam, self.uniform(3, 6), 0.0)
        behind = self.lead.rear_at(self.t) - ego - self.set_speed * (self.t - began)
        self.t += max(behind, 0.0) / (self.set_speed - jam) + self.uniform(4, 8)
        self._resume()

    def _straddle_line(self) -> None:
        """The weaver comes over the line without getting in our way. A motorcycle rides into the lane."""
        lead, weaver, side = self.lead, self.weaver, self.side
        speed, half_width = lead.speed, BODY_SIZES[weaver.type][1] / 2
        lead_edge = side * lead.offset + BODY_SIZES[lead.type][1] / 2
        if weaver.type == "motorcycle" and lead_edge < 0.95 and self._clearance(speed) > 18:
            self._mask_lead()
            return
        edge = max(LANE_WIDTH / 2 - self.uniform(0.0, 0.15), lead_edge + 0.05)
        slower = min(self.uniform(2, 7), speed / 2)
        self._bring_weaver(self.uniform(10, 25), -slower)
        weaver.shift(self.t, side * (edge + half_width - LANE_WIDTH), 3.0)
        self.t += (self._clearance(speed) + 45) / slower
        self.t = max(weaver.shift(self.t, weaver.offset, 3.0), weaver.go(self.t, speed, 2.0))

    def _mask_lead(self) -> None:
        """The motorcycle pulls away at the lane's edge, between us and a lead that brakes."""
        lead, weaver, speed = self.lead, self.weaver, self.lead.speed
        self._bring_weaver(8.0 - self._clearance(speed), 1.5)
        self.t = weaver.shift(self.t, self.side * (1.4 - LANE_WIDTH), 2.0)
        slower = speed * self.uniform(0.2, 0.6)
        weaver.go(self.t, speed + 4.0, 3.0)
        self.t = lead.go(self.t, slower, self.uniform(2.5, 4.5)) + 3.0
        weaver.shift(self.t, weaver.offset, 2.0)
        self.t = weaver.go(self.t, slower, 3.0)
        self._resume()

    def _cut_in(self) -> None:
        lead, weaver = self.lead, self.weaver
        speed, over = lead.speed, self.uniform(2, 4)
        room = (
            self._clearance(speed) - weaver.length - 5.0
        )  # what is left of the ego's clearance, less margins
        if room < 3.0:
            self._slow_down()
            return
        if self.rng.random() < 0.65:  # it drops back past the lead and moves in, slower than the ego
            slower = min(self.uniform(0.3, 1.0) * room / over, speed / 2)
            self._bring_weaver(-weaver.length - 2.0, -slower)
            self.t = weaver.change_lane(self.t, 0, over)
            self.t = weaver.go(self.t + self.uniform(0, 3), speed, self.uniform(1, 2))
        else:  # it overtakes the ego, moves in close, and has to brake for the lead
            faster = min(self.uniform(1.5, 5), room**0.5)
            self._bring_weaver(-weaver.length - 2.0 - room, faster)
            weaver.change_lane(self.t, 0, over)
            weaver.go(self.t + (room - faster**2 / 4) / faster * self.uniform(0.3, 0.9), speed, 2.0)
            self.t = max(self.t + over, weaver.since)
        self.t += self.uniform(1, 5)
        if self.rng.random() < 0.4:
            self.rng.choice((self._slow_down, self._stop))()
        if self.rng.random() < 0.4:
            self._reveal()
        else:
            self._cut_out()

    def _bring_weaver(self, place: float, relative_speed: float) -> None:
        """Move the weaver until its rear is `place` m ahead of the lead's rear, at that relative speed."""
        lead, weaver, rate = self.lead, self.weaver, 2.0
        run_up = relative_speed * (abs(relative_speed) / (2 * rate) + 1.0)
        way = place - run_up - (weaver.rear_at(self.t) - lead.rear_at(self.t))
        shift = min((abs(way) * rate) ** 0.5, 8.0, 0.6 * lead.speed)
        if shift > 0.5:
            weaver.go(self.t, lead.speed + (shift if way > 0 else -shift), rate)
            self.t = weaver.go(self.t + abs(way) / shift, lead.speed, rate)
        t = weaver.go(self.t, lead.speed + relative_speed, rate)
        self.t = t + max((place - weaver.rear_at(t) + lead.rear_at(t)) / relative_speed, 0.0)

    def _cut_out(self) -> None:
        """The weaver leaves our lane, and the ego gets time to close up to the lead."""
        self.t = self.weaver.change_lane(self.t, self.side, self.uniform(2, 4))
        behind = self.lead.rear_at(self.t) - self.weaver.rear_at(self.t)
        self.t += behind / (self.set_speed - self.lead.speed) + self.uniform(3, 5)

    def _reveal(self) -> None:
        """The lead draws ahead and brakes, hidden by the weaver, which swerves round it late."""
        lead, weaver = self.lead, self.weaver
        speed, rate, over = lead.speed, self.uniform(3, 6), self.uniform(2, 3)
        jam = speed * self.rng.choice((0.0, self.uniform(0.2, 0.6)))
        closing, ttc = speed - jam, self.uniform(2.5, 4)
        needed = closing**2 / (2 * rate) + closing * ttc + weaver.length
        t = lead.go(self.t, speed + 8.0, 2.0)
        t += max(needed - lead.rear_at(t) + weaver.rear_at(t) - 8.0**2 / (2 * rate), 0.0) / 8.0
        t = lead.go(t, jam, rate)
        t += (lead.rear_at(t) - weaver.rear_at(t) - weaver.length) / closing - ttc
        weaver.change_lane(t, self.side, over)
        self.t = weaver.go(t + over, jam, self.uniform(3, 5)) + self.uniform(4, 7)
        self._resume()

    def stream(self) -> list[Actor]:
        """Four vehicles of one speed in the third lane, placed so that the ego meets them."""
        rng, (duration, distance) = self.rng, self.ego_places[-1]
        kinds = (0.0, self.uniform(0.4, 0.8), self.uniform(0.9, 1.1), -self.uniform(0.8, 1.3))
        speed, actors = rng.choice(kinds) * distance / duration, []
        clearance = -500.0
        times = [self.uniform(5, duration) for _ in range(4)]
        for place in sorted(self._ego_near(t) - speed * t for t in times):
            clearance = max(place, clearance + 25.0 + abs(speed))
            actors.append(Actor(clearance, speed, rng.choice(_BODIES), -self.side, self.uniform(-0.4, 0.4)))
        return actors

    def _ego_near(self, t: float) -> float:
        (t0, s0), (t1, s1) = next(
            pair for pair in zip(self.ego_places, self.ego_places[1:], strict=False) if pair[1][0] >= t
        )
        return s0 + (s1 - s0) * (t - t0) / (t1 - t0)


def _road(rng: Random, length: float, speed: float) -> Road:
    segments, laid, grade = [], 0.0, 0.0
    tightest = max(speed**2 / MAX_SIDEWAYS, 125.0)
    while laid < length:
        part = rng.uniform(150, 500)
        grade = min(max(grade / 2 + rng.uniform(-0.04, 0.04), -0.06), 0.06)
        if rng.random() < 0.6:
            radius = rng.choice((-1, 1)) * tightest * 4 ** rng.random()
            part = min(part, 1.2 * abs(radius))
            segments.append(Segment(arc=part, radius=radius, grade=grade))
        else:
            segments.append(Segment(straight=part, grade=grade))
        laid += part
    overhead = [
        Overhead(rng.uniform(100, length), rng.choice(("bridge", "sign")), rng.uniform(4.5, 6))
        for _ in range(2)
    ]
    return Road(rng.random() < 0.7, tuple(segments), tuple(overhead))


def episode(seed: int, number: int, headway: float) -> tuple[Scenario, float]:
    """A scenario, and the metres that an ego which keeps up will drive in it."""
    rng = Random(f"mixed traffic/{seed}/{number}")
    scenario, distance = (town if number % TOWN_EVERY == TOWN_EVERY - 1 else _main_road)(rng, headway)
    # A van that is parked over the line counts as a reason to be slow, but the car has to get past it.
    expect = {"phantom_brakings": (None, 0), "distance": (round(0.8 * distance), None)}
    # A script may go on past the episode's end. An event that cannot start would fail the run.
    vehicles = tuple(
        replace(actor, events=tuple(event for event in actor.events if (event.at or 0.0) < scenario.duration))
        for actor in scenario.vehicles
    )
    return replace(scenario, name=f"random-{seed}-{number}", vehicles=vehicles, expect=expect), distance


def _main_road(rng: Random, headway: float) -> tuple[Scenario, float]:
    traffic = _MainRoadTraffic(rng, headway)
    duration, distance = traffic.ego_places[-1]
    road, ego = _road(rng, distance + 200, traffic.set_speed), Ego(traffic.start_speed, traffic.set_speed)
    vehicles = traffic.lead.actor(), traffic.weaver.actor(), *traffic.stream()
    return Scenario("main road", round(duration, 1), road, ego, vehicles), distance
