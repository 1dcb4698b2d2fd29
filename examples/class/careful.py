"""Keeps the desired gap, and brakes early when it closes in fast."""


class Controller:
    def accel(self, now):
        if now.v_rel < -3 and now.clearance < now.v_rel**2 / 4:
            return -(now.v_rel**2) / now.clearance
        return min(0.2 * (now.gap - now.desired_gap - 2) + 0.9 * now.v_rel, 2.0)
