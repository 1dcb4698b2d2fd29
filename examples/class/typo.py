"""Broken on purpose: `now` has no field `distance`."""


class Controller:
    def accel(self, now):
        return 0.2 * (now.distance - now.desired_gap)
