"""Your own controller, scored on Euro NCAP's ACC runs. Also: --controller examples/own_controller.py"""

import carla_nn_car_following as acc


class MyController:
    perception = "radar"

    def accel(self, now):
        if now.v_rel < -3 and now.clearance < now.v_rel**2 / 4:  # closing too fast to wait: stop short
            return -(now.v_rel**2) / now.clearance
        return min(0.2 * (now.gap - now.desired_gap - 2) + 0.9 * now.v_rel, 2.0)


if __name__ == "__main__":
    print(acc.evaluate([MyController, "nn"], suite="ncap"))
