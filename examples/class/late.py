"""Minds the gap but hardly the lead's speed, and so brakes too late."""


class Controller:
    def accel(self, now):
        return min(0.2 * (now.gap - now.desired_gap - 2) + 0.5 * now.v_rel, 2.0)
