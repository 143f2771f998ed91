"""Platt scaling, so that an answer given with probability 0.8 is right about 8 times in 10."""

import numpy as np
from numpy.typing import NDArray

_PULL = 2.0  # towards no change, which keeps a small or faultless validation part from giving extreme values


def _logit(probability: NDArray) -> NDArray:
    clipped = probability.clip(1e-7, 1 - 1e-7)
    return np.log(clipped / (1 - clipped))


def calibrated(probability: NDArray, calibration: tuple[float, float]) -> NDArray:
    slope, shift = calibration
    return 0.5 + 0.5 * np.tanh((slope * _logit(probability) + shift) / 2)


def fit_calibration(probability: NDArray, correct: NDArray) -> tuple[float, float]:
    """Minimise the log loss with steps that are bounded by its greatest curvature, and so never overshoot."""
    inputs = np.stack([_logit(probability), np.ones(len(probability))], axis=1)
    identity = weights = np.array([1.0, 0.0])
    step = np.linalg.inv(inputs.T @ inputs / 4 + _PULL * np.eye(2))
    for _ in range(2000):
        predicted = 0.5 + 0.5 * np.tanh(inputs @ weights / 2)
        change = step @ (inputs.T @ (predicted - correct) + _PULL * (weights - identity))
        weights = weights - change
        if np.abs(change).max() < 1e-4:
            break
    return max(float(weights[0]), 0.05), float(weights[1])
