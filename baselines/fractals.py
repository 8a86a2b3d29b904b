"""Colourful Julia sets, in place of the collection of fractals that DiffuseMix's authors use."""

import numpy as np

ITERATIONS = 48


def fractal(size: int, rng: np.random.Generator) -> np.ndarray:
    """[size, size, 3], from 0 to 255."""
    # Just outside the Mandelbrot set's main cardioid, the sets have the most detail.
    edge = rng.uniform(1.02, 1.12) * np.exp(1j * rng.uniform(0.6, 2 * np.pi - 0.6))
    constant, axis = edge / 2 - edge**2 / 4, np.linspace(-1, 1, size)
    view = rng.uniform(0.6, 1.4) * np.exp(2j * np.pi * rng.random())
    points = (axis + 1j * axis[:, None]) * view + complex(*rng.uniform(-0.3, 0.3, 2))
    depth = np.zeros((size, size))
    for _ in range(ITERATIONS):
        points = np.where(inside := np.abs(points) < 8, points**2 + constant, points)
        depth += inside * np.exp(-np.abs(points))
    waves = np.sqrt(depth)[..., None] * rng.uniform(2, 5, 3) + rng.uniform(0, 2 * np.pi, 3)
    return np.asarray(127.5 * (1 + np.cos(waves)))
