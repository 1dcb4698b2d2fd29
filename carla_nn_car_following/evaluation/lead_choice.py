"""How well perception selects the lead: how late it acquires and releases one, and its false leads."""

import numpy as np

from ..signals import Array, Lead, Truth

SAME_WITHIN, SAME_SHARE = 3.0, 0.05  # m, or this share of the clearance: the estimate is of that vehicle
LANE_TOLERANCE = 3.0  # s before and after its time in our lane in which a vehicle is no false lead


class LeadChoice:
    def __init__(self, episodes: int, dt: float, reach: float) -> None:
        self._dt, self._reach, self._rows = dt, reach, np.arange(episodes)
        self._lead, self._former = np.full((2, episodes), -1)  # columns of `Truth.ahead`
        self._waiting, self._is_false = np.zeros((2, episodes), dtype=bool)
        self._appeared, self._waited, self._left, self._lingered, self._false = np.zeros((5, episodes))
        self._wrong_at = 0.0  # s: when an estimate in the batch was last wrong, or a lead new
        self._in_lane_at: Array | float = -np.inf
        self._taken_at: Array | float = -np.inf  # when each vehicle was selected as a false lead

    def add(self, t: float, truth: Truth, estimate: Lead, active: Array) -> None:
        ahead, rows = truth.ahead, self._rows
        clearance = estimate.clearance[:, None]
        same = np.abs(ahead.clearance - clearance) < np.maximum(SAME_WITHIN, SAME_SHARE * clearance)
        same &= estimate.present[:, None]
        lead = np.where(truth.lead.clearance < self._reach, truth.lead_index, -1)
        held, changed = (lead >= 0) & same[rows, lead], (lead != self._lead) & active
        self._in_lane_at = np.where(ahead.in_lane, t, self._in_lane_at)
        if np.count_nonzero(changed | (held != (lead >= 0)) | (held != estimate.present)):
            self._wrong_at = t
        elif t - self._wrong_at > LANE_TOLERANCE:
            return  # every estimate has long been right, so there is nothing to count

        self._appeared += changed & (lead >= 0)
        self._waiting = (self._waiting | changed) & (lead >= 0) & ~held & active
        self._waited += self._waiting

        left = changed & (self._lead >= 0) & ~ahead.in_lane[rows, self._lead]
        former = np.where(left, self._lead, self._former)
        self._former = np.where(same[rows, former] & ~held & active, former, -1)
        self._left += left
        self._lingered += self._former >= 0
        self._lead = lead

        is_false = estimate.present & ~(same & (t - self._in_lane_at <= LANE_TOLERANCE)).any(axis=1)
        begins, self._is_false = is_false & ~self._is_false & active, is_false
        came_in = (ahead.in_lane & (t - self._taken_at <= LANE_TOLERANCE)).any(axis=1) & active
        self._taken_at = np.where(
            same & begins[:, None], t, np.where(came_in[:, None], -np.inf, self._taken_at)
        )
        self._false += begins.astype(int) - came_in

    def figures(self, distance: Array) -> dict[str, Array]:
        """NaN where there was nothing to count."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "lead_acquired_late": self._waited * self._dt / self._appeared,
                "lead_released_late": self._lingered * self._dt / self._left,
                "false_leads_per_km": 1000 * self._false / distance,
            }
