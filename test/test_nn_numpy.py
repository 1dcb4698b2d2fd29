"""The MLP and Adam. This file also runs directly: python3 test/test_nn_numpy.py"""

import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from carla_nn_car_following.nets.mlp import MLP, Adam
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.nn_controller import NNController


class MLPTest(unittest.TestCase):
    def test_forward_pass_by_hand(self):
        mlp = MLP([np.array([[2.0], [-1.0]]), np.array([[3.0]])], [np.array([0.5]), np.array([-1.0])])
        self.assertAlmostEqual(mlp(np.array([[0.25, 0.5]]))[0, 0], 3 * np.tanh(0.5) - 1)

    def test_gradients_match_finite_differences(self):
        rng = np.random.default_rng(0)
        for sizes, logistic in (([6, 24, 16, 2], False), ([3, 5, 1], True), ([2, 2], False)):
            mlp = MLP.random(sizes, rng)
            problem = (
                rng.normal(size=(7, sizes[0])),
                rng.normal(size=(7, sizes[-1])),
                0.01,
                rng.random((7, 1)),
                logistic,
            )
            for parameter, gradient in zip(mlp.parameters, mlp.loss_and_gradients(*problem)[1], strict=True):
                for index in np.ndindex(parameter.shape):
                    losses, original = [], parameter[index]
                    for nudge in (1e-6, -1e-6):
                        parameter[index] = original + nudge
                        losses.append(mlp.loss_and_gradients(*problem)[0])
                    parameter[index] = original
                    self.assertAlmostEqual(gradient[index], (losses[0] - losses[1]) / 2e-6, places=7)

    def test_adams_first_step_is_the_learning_rate_against_the_gradient(self):
        parameter = np.array([1.0, 1.0])
        Adam([parameter]).step([np.array([300.0, -0.002])], 0.1)
        np.testing.assert_allclose(parameter, [0.9, 1.1], atol=1e-5)

    def test_adam_with_l2_reaches_the_ridge_solution(self):
        rng = np.random.default_rng(1)
        x, y = rng.normal(size=(50, 3)), rng.normal(size=(50, 1))
        x, y = x - x.mean(axis=0), y - y.mean()
        mlp = MLP.random([3, 1], rng)
        adam = Adam(mlp.parameters)
        for _ in range(1500):
            adam.step(mlp.loss_and_gradients(x, y, 0.3, np.ones((50, 1)), False)[1], 0.01)
        ridge = np.linalg.solve(x.T @ x / 50 + 0.3 * np.eye(3), x.T @ y / 50)
        np.testing.assert_allclose(mlp.weights[0], ridge, atol=1e-4)

    def test_the_shipped_nets_have_the_designed_size_and_survive_saving(self):
        cascade = NNController.load("models")
        self.assertEqual(sum(p.size for p in cascade.perception.mlp.parameters), 602)
        self.assertEqual([w.shape for w in cascade.control.mlp.weights], [(3, 24), (24, 16), (16, 2)])
        with tempfile.TemporaryDirectory() as folder:
            cascade.control.save(Path(folder) / "copy.npz")
            copy = Net.load(Path(folder) / "copy.npz")
        x = np.random.default_rng(2).uniform(-10, 60, (20, 3))
        np.testing.assert_array_equal(copy(x), cascade.control(x))
        self.assertEqual(copy.provenance, cascade.control.provenance)


if __name__ == "__main__":
    unittest.main()
