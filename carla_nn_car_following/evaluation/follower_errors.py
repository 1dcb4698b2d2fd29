"""How far each ego of a batch strays from the real follower of its recording."""

from collections.abc import Sequence

import numpy as np

from ..driving.recording import Trace
from ..scenario.case import Case
from ..signals import GAP_OFFSET, Array


class FollowerErrors:
    """Its arrays have a row for the clearance, and one for the speed."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._cases, self._rows = (
            cases,
            [row for row, case in enumerate(cases) if case.scenario.real_follower],
        )
        # The followers at each tick, end to end. Rows with the same follower share its part.
        parts, starts, size = [np.zeros((2, 0))], {}, 0
        keys = [(real, case.ticks) for case in cases if (real := case.scenario.real_follower)]
        for real, ticks in dict.fromkeys(keys):
            t, starts[real, ticks] = np.arange(ticks) * cases[0].params.dt, size
            parts.append(
                np.array([np.interp(t, real.t, each, right=np.nan) for each in (real.clearance, real.speed)])
            )
            size += ticks
        self._real, self._starts = np.hstack(parts), np.array([starts[key] for key in keys], dtype=int)
        self._ticks = np.zeros(len(keys), dtype=int)  # that each row has driven
        self._counts, self._squares, self._largest = np.zeros((3, 2, len(keys)))

    def add(self, signals: Trace) -> None:
        """A block of ticks, with NaN where a run has ended."""
        if not self._rows:
            return
        ours = np.array([signals["gap_true"] - GAP_OFFSET, signals["v_ego"]])[..., self._rows]
        at = self._starts + self._ticks + np.arange(ours.shape[1])[:, None]
        squares = (ours - self._real.take(at, axis=1, mode="clip")) ** 2
        self._counts += np.isfinite(squares).sum(axis=1)
        self._squares += np.nansum(squares, axis=1)
        self._largest = np.fmax(self._largest, np.fmax.reduce(squares, axis=1))
        self._ticks += signals["active"][:, self._rows].sum(axis=0)

    def figures(self) -> dict[str, Array]:
        """A collision ends a run early, and must not spare it the errors that were still to come.

        So for the rest of the recording the ego has no clearance and no speed, and each error is at least
        the largest so far.
        """
        counts, squares = self._counts.copy(), self._squares.copy()
        for index, row in enumerate(self._rows):
            rest = self._real[:, self._starts[index] :][:, self._ticks[index] : self._cases[row].ticks]
            counts[:, index] += np.isfinite(rest).sum(axis=1)
            squares[:, index] += np.nansum(np.maximum(rest**2, self._largest[:, index, None]), axis=1)
        rmse = np.full((2, len(self._cases)), np.nan)
        rmse[:, self._rows] = np.sqrt(squares / np.where(counts > 0, counts, np.nan))
        return {"spacing_rmse": rmse[0], "speed_rmse": rmse[1]}
