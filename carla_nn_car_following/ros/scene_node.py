"""acc_scene_node: one scenario, with a step of the shared loop for each call of a timer."""

import logging
import time
from collections.abc import Callable, Collection
from importlib.util import find_spec
from typing import Any

from std_srvs.srv import Trigger

from ..control.states import RADAR_TIMEOUT, Button
from ..driving.controllers import load_controller
from ..driving.episode import Episode
from ..driving.scenarios import scenarios_of
from ..evaluation.metrics import Metrics
from ..evaluation.runs import results_of
from ..evaluation.verdict import check_expectations
from ..messages.parts import OK, WARN, Message, status
from ..messages.scene import TOPIC_TYPES, SceneTopics
from ..report.run_text import remarks, run_list, verdict_line
from ..scenario.case import Case, make_case
from ..support.errors import InputError
from ..support.interrupts import interrupts_deferred
from ..support.terminal import wrapped
from .node import AccNode

log = logging.getLogger(__name__)

OVERRUN_MEMORY = 1.0  # s for which a late tick keeps the diagnostic at WARN


class SceneNode(AccNode):
    def __init__(self) -> None:
        super().__init__("acc_scene_node")
        self._episode: Episode | None = None
        self._radar_is_dead = False

    def start(self) -> None:
        self._controller = load_controller(self.params.controller or "classic", self.params)
        self._scenario, *others = scenarios_of(self._controller.adjusted(self.params), log.info)
        if others:
            raise InputError(f"the node drives one scenario, and '{self.params.scenario}' names several.")
        case = self._case()
        check_expectations([case])
        self._controller.warn_of_differences(case.params)
        self.advertise(self._available_topics(case))
        self._open()
        self._timer = self.every(0.0 if case.params.fast else case.params.dt, self._step)
        if self.options.paused:
            self._timer.cancel()
        self._offer("acc/pause", self._timer.cancel, "paused")
        self._offer("acc/resume", self._timer.reset, "driving")
        self._offer("acc/reset", self._reset, "reset")
        self.offer_buttons("acc/cruise", self._press, lambda: self._radar_is_dead)

    def retune(self, changed: Collection[str]) -> None:
        """Apply only the changed parameter. The scenario's events may have set the other one."""
        if episode := self._episode:
            case = self._case()
            episode.cases = [case]
            if "v_set" in changed:
                episode.goal.v_set[0] = case.v_set
            if "headway" in changed:
                episode.goal.headway[0] = case.params.headway

    def finish(self) -> None:
        if not (episode := self._episode):
            return
        episode.close()
        self.deliver()
        if not self._measured:
            return
        (result,) = results_of(episode, self._metrics)
        print(wrapped("\n".join([*remarks(result, episode.cases[0]), run_list(result)])))
        if not episode.done:
            print(f"stopped early, after {result['duration']:.1f} s")
        else:
            print(wrapped(verdict_line([result])))
        if self._overruns:
            log.warning(
                "%d of %d ticks took longer than their %g s.",
                self._overruns,
                episode.ticks,
                episode.params.dt,
            )

    def _case(self) -> Case:
        """A scenario that ends by itself, as those from OpenSCENARIO do, takes no default duration."""
        own_end = {"duration": None} if self._scenario.until else {}
        return make_case(self._scenario, self.params.defaulting(own_end))

    def _available_topics(self, case: Case) -> dict[str, str]:
        off = tuple(
            f"acc/{name}" for name in ("camera", "gnss", "imu") if name not in case.params.sensor_names
        )
        if case.params.lane == "none":
            off += ("acc/lane",)
        if not find_spec("tf2_msgs"):
            log.warning("tf2_msgs is not installed, so /tf and /tf_static are left out.")
            off += ("/tf",)
        return {topic: kind for topic, kind in TOPIC_TYPES.items() if not topic.startswith(off)}

    def _open(self) -> None:
        case = self._case()
        self._metrics = Metrics([case], self._controller.uses_radar)
        self._topics, self._measured = SceneTopics(case), False
        self._overruns, self._late_until = 0, 0.0
        with interrupts_deferred(False):  # the set-up in CARLA takes long, and cleans up after itself
            self._episode = Episode([case], self._controller, with_radar=True)
        log.info(
            f"{self._controller.name} in {case.scenario.name} for {case.scenario.duration:g} s "
            f"({case.params.backend_name}, seed {case.params.seed})"
        )

    def _step(self) -> None:
        episode, began = self._episode, time.monotonic()
        assert episode
        tick = episode.step()
        self._metrics(tick)
        self._measured, tracks = True, tick.decision.tracks
        self._radar_is_dead = bool(
            self._controller.uses_radar and tracks and tracks.stale_for[0] > RADAR_TIMEOUT
        )
        for topic, fields in self._topics.messages(tick, [self._loop_status(tick.t)]):
            self.send(topic, fields)
        if not episode.params.fast and time.monotonic() - began > episode.params.dt:
            self._overruns, self._late_until = self._overruns + 1, tick.t + OVERRUN_MEMORY
        self.done = episode.done

    def _loop_status(self, t: float) -> Message:
        verdict = (WARN, "ticks overrun") if t < self._late_until else (OK, "on time")
        return status("tick loop", *verdict, overruns=self._overruns)

    def _press(self, button: Button) -> None:
        assert self._episode
        self._episode.driver.press(button)

    def _reset(self) -> None:
        """Back to t = 0 with the present headway and set speed. A paused scene stays paused."""
        assert self._episode
        self._episode.close()
        self._episode = None
        self._open()

    def _offer(self, service: str, action: Callable[[], None], outcome: str) -> None:
        def answer(_: Any, response: Any) -> Any:
            action()
            assert self._episode
            response.success, response.message = (
                True,
                f"{outcome}; the next tick is t = {self._episode.t:.2f} s",
            )
            log.info(response.message)
            return response

        self.create_service(Trigger, service, answer)
