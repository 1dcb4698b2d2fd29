"""The classic ACC against figures worked by hand. This file also runs directly with python3."""

import sys
import unittest
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from carla_nn_car_following.car.vehicle import Vehicle
from carla_nn_car_following.config import Params
from carla_nn_car_following.control.laws.classic import ClassicACC, follow_state, set_speed_cap
from carla_nn_car_following.control.laws.idm import IDMParameters
from carla_nn_car_following.signals import Goal, Lead, Situation


def situation(gap, v_rel, speed, present=True, d0=5.0):
    lead = Lead(*(np.array([value]) for value in (present, gap, v_rel, 0.0)))
    return Situation(lead, np.array([speed]), np.zeros(1), Goal(np.array([30.0]), np.array([1.2]), d0), {})


def pedal(*state, **more):
    return ClassicACC(Params()).propose(situation(*state, **more))[0]


class ClassicTest(unittest.TestCase):
    def test_throttle_is_gain_times_acceleration_plus_feed_forward(self):
        self.assertAlmostEqual(pedal(19.0, 0.2, 10.0), 0.25 * (0.35 * 2 + 1.5 * 0.2) + 0.03 * 10)

    def test_brake_has_no_feed_forward(self):
        self.assertAlmostEqual(pedal(15.0, -1.0, 10.0), -0.35 * (0.35 * 2 + 1.5))

    def test_pedals_stop_at_one(self):
        self.assertEqual((pedal(100.0, 5.0, 10.0), pedal(6.0, -9.0, 10.0)), (1.0, -1.0))

    def test_at_speed_the_feed_forward_stays_under_the_holding_throttle(self):
        self.assertAlmostEqual(pedal(41.0, 0.0, 30.0), 0.9 * Vehicle().hold(np.array([30.0]))[0])

    def test_without_a_lead_only_the_set_speed_counts(self):
        self.assertEqual(pedal(0.0, -20.0, 20.0, present=False), 1.0)
        speed = np.array([20.0, 20.0])
        cap = set_speed_cap(Params(), Vehicle().at(speed), np.array([20.0, 21.0]), speed)
        self.assertAlmostEqual(Vehicle().acceleration(cap, np.array([20.0, 20.0]))[0], 0.0)
        self.assertAlmostEqual(cap[1] - cap[0], 0.25)

    def test_follow_state(self):
        for error, state in ((-2.1, 2), (-1.9, 1), (2.9, 1), (3.1, 0)):
            now = situation(17.0 + error, 0.0, 10.0)
            self.assertEqual(follow_state(now.lead, now.goal, now.speed)[0], state)

    def test_idm_rests_at_its_equilibrium_clearance(self):
        clearance = (2 + 1.2 * 20) / np.sqrt(1 - (20 / 30) ** 4)
        self.assertAlmostEqual(
            IDMParameters()(Params()).propose(situation(clearance + 4.25, 0.0, 20.0, d0=6.25))[0], 0.0
        )


if __name__ == "__main__":
    unittest.main()
