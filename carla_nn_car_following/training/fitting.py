"""Fits one net to one table of inputs and targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from tqdm import trange

from ..config import Params
from ..nets.mlp import MLP, Adam, losses
from ..nets.net import Net
from ..perception.selector import MAX_LOG_ODDS
from ..signals import Array
from ..support.errors import InputError

MAX_LAYERS, MAX_WIDTH = 8, 512
HELD_OUT_SHARE = 0.2  # of the episodes or recordings
MIN_STEPS_IN_EPOCH = 50  # an epoch repeats a small dataset, or the net would hardly learn it


class Samples(NamedTuple):
    inputs: Array
    targets: Array
    weights: Array  # (N,) in the loss
    held_out: Array  # (N,) for validation


@dataclass(frozen=True)
class Architecture:
    """The inputs, outputs, layers and loss of a net."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    hidden: Sequence[int] = (24, 16)
    l2: float = 1e-8
    skip: Array | None = None
    logistic: bool = False  # the outputs are log-odds, and the targets probabilities

    def with_hidden(self, hidden: str) -> "Architecture":
        """With other hidden layers, such as "64,64". "" changes nothing."""
        sizes = hidden.replace(",", " ").split()
        if len(sizes) > MAX_LAYERS or not all(n.isdecimal() and 1 <= float(n) <= MAX_WIDTH for n in sizes):
            raise InputError(
                f"--hidden takes up to {MAX_LAYERS} layer sizes from 1 to {MAX_WIDTH}, such as 64,64; "
                f"not {hidden!r}."
            )
        return replace(self, hidden=tuple(map(int, sizes)) or self.hidden)


def fit(
    design: Architecture,
    samples: Samples,
    epochs: int,
    params: Params,
    rng: np.random.Generator,
    start: Net | None = None,
) -> tuple[Net, list[tuple[float, float]]]:
    """The model, and each epoch's training and validation loss in standardised units.

    With a `start`, the fit goes on from that model's weights.
    """
    training = ~samples.held_out
    model = _untrained(design, samples.inputs[training], samples.targets[training], rng)
    if start:
        model = replace(start, low=np.minimum(model.low, start.low), high=np.maximum(model.high, start.high))
    clipped = np.clip(samples.inputs, model.low, model.high)
    x = ((clipped - model.mean) / model.scale).astype(np.float32)
    y = ((samples.targets - clipped @ model.skip - model.output_mean) / model.output_scale).astype(np.float32)
    weights = (samples.weights / samples.weights[training].mean()).astype(np.float32)[:, None]
    held_x, held_y, held_weights = x[samples.held_out], y[samples.held_out], weights[samples.held_out]
    table = np.hstack([x, y, weights])[training]

    mlp = _as_type(model.mlp, np.float32)  # twice as fast to train
    adam, history = Adam(mlp.parameters), []
    batch = min(params.train_batch, len(table))
    steps = max(len(table) // batch, MIN_STEPS_IN_EPOCH)
    for epoch in trange(epochs, desc=f"fitting {design.outputs[0]}", leave=False, delay=1.0, disable=None):
        shuffled = table[np.resize(rng.permutation(len(table)), steps * batch)].reshape(steps, batch, -1)
        rates = params.train_lr * cosine_decay((epoch + np.arange(steps) / steps) / epochs)
        total = 0.0
        for rows, rate in zip(shuffled, rates, strict=True):
            loss, gradients = mlp.loss_and_gradients(
                rows[:, : x.shape[1]], rows[:, x.shape[1] : -1], design.l2, rows[:, -1:], design.logistic
            )
            adam.step(gradients, rate)
            total += loss
        if not np.isfinite(total):
            raise InputError("training diverged. Give a lower --lr.")
        held_losses, _ = losses(mlp(held_x), held_y, design.logistic)
        history.append((total / steps, float(np.mean(held_weights * held_losses)) if len(held_x) else np.nan))
    model.mlp = _as_type(mlp, np.float64)
    return model, history


def cosine_decay(progress: Array) -> Array:
    """The learning rate's share of its first value. It falls to zero as `progress` goes from 0 to 1."""
    return (1 + np.cos(np.pi * progress)) / 2


def _untrained(design: Architecture, x: Array, y: Array, rng: np.random.Generator) -> Net:
    skip = np.zeros((x.shape[1], y.shape[1])) if design.skip is None else design.skip
    residual = y - x @ skip
    model = Net(
        MLP.random([x.shape[1], *design.hidden, y.shape[1]], rng),
        design.inputs,
        design.outputs,
        low=x.min(axis=0),
        high=x.max(axis=0),
        output_low=y.min(axis=0),
        output_high=y.max(axis=0),
        mean=x.mean(axis=0),
        scale=np.maximum(x.std(axis=0), 1e-3),
        output_mean=residual.mean(axis=0),
        output_scale=np.maximum(residual.std(axis=0), 1e-3),
        skip=skip,
        provenance={},
    )
    if design.logistic:
        zero = np.zeros(y.shape[1])
        model.output_mean, model.output_scale = zero, zero + 1
        model.output_low, model.output_high = zero - MAX_LOG_ODDS, zero + MAX_LOG_ODDS
    return model


def _as_type(mlp: MLP, dtype: type) -> MLP:
    return MLP([weight.astype(dtype) for weight in mlp.weights], [bias.astype(dtype) for bias in mlp.biases])
