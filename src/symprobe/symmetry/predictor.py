"""A model of what a step does, fitted to transitions."""

import numpy as np

from symprobe.support.types import Floats
from symprobe.symmetry.experience import Experience

MAX_COORDINATES, MAX_MATCHED = 128, 12
FEATURES, RIDGE = 400, 1e-2
BATCH = 10_000  # transitions


class Predictor:
    """Ridge regression on the inputs and on random ReLU features of them."""

    def __init__(self, experience: Experience, rng: np.random.Generator) -> None:
        size = experience.states.shape[1]
        # Images are seen through random projections.
        self._lens = rng.normal(size=(size, MAX_COORDINATES)) if size > MAX_COORDINATES else None
        inputs, outcomes = self._raw(experience)
        self._centre, self._spread = inputs.mean(axis=0), _or_one(inputs.std(axis=0))
        self.outcomes = outcomes.shape[1]
        self._typical = _or_one(outcomes.std(axis=0))
        self._usual = np.median(outcomes, axis=0)
        inputs = self._inputs(experience)
        self._axes = np.linalg.svd(inputs[:2_000], full_matrices=False)[2][:MAX_MATCHED].T
        # Each feature mixes a few inputs, as most terms of an equation of motion do.
        width = inputs.shape[1]
        mixed = rng.random((width, FEATURES)) < 3 / width
        self._weights = rng.normal(size=mixed.shape) * mixed
        self._biases = rng.normal(size=FEATURES)
        features = self._features(experience)
        normal = features.T @ features + RIDGE * np.sqrt(len(features)) * np.eye(features.shape[1])
        targets = self._targets(experience)
        self._readout = np.linalg.solve(normal, features.T @ np.arcsinh(targets))
        self._mean_readout = np.linalg.solve(normal, features.T @ targets)

    def position(self, experience: Experience) -> Floats:
        """(transitions, k): the main axes of the inputs, and the distance from their span."""
        inputs = self._inputs(experience)
        along = inputs @ self._axes
        return np.column_stack([along, np.linalg.norm(inputs - along @ self._axes.T, axis=1)])

    def errors(self, experience: Experience) -> Floats:
        """(transitions, 2 × outcomes): signed and absolute, with large ones damped."""
        predicted = self._features(experience) @ self._readout
        missed = np.arcsinh(np.arcsinh(self._targets(experience)) - predicted)
        return np.hstack([missed, np.abs(missed)])

    def residuals(self, experience: Experience) -> Floats:
        """(transitions, outcomes): signed errors at their full size, in typical steps."""
        batches = (experience.take(slice(i, i + BATCH)) for i in range(0, len(experience), BATCH))
        return np.vstack(
            [self._targets(own) - self._features(own) @ self._mean_readout for own in batches]
        )

    def sides(self, experience: Experience) -> Floats:
        """(transitions, inputs): ±1 for the side of its mean that each input is on."""
        return np.asarray(np.sign(self._inputs(experience)))

    def outcome_name(self, experience: Experience, column: int) -> str:
        if self._lens is None:
            return experience.outcome_name(column)
        if column < MAX_COORDINATES:
            return "the change in the observation"
        return experience.outcome_name(column - MAX_COORDINATES + len(self._lens))

    def _raw(self, experience: Experience) -> tuple[Floats, Floats]:
        states, outcomes = experience.states, experience.outcomes
        if self._lens is not None:
            states = states @ self._lens
            outcomes = np.hstack([outcomes[:, :-2] @ self._lens, outcomes[:, -2:]])
        return np.hstack([states, experience.action_coordinates]), outcomes

    def _inputs(self, experience: Experience) -> Floats:
        return np.asarray((self._raw(experience)[0] - self._centre) / self._spread)

    def _targets(self, experience: Experience) -> Floats:
        return np.asarray((self._raw(experience)[1] - self._usual) / self._typical)

    def _features(self, experience: Experience) -> Floats:
        inputs = self._inputs(experience)
        hidden = np.maximum(inputs @ self._weights + self._biases, 0)
        return np.column_stack([np.ones(len(inputs)), inputs, hidden])


def _or_one(spread: Floats) -> Floats:
    return np.where(spread > 1e-12, spread, 1.0)
