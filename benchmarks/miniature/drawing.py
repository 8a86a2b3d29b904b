"""Draws one bird in its habitat. Pose, size, light and scenery come from the seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.miniature.species import COLOURS, Traits

SIZE = 32
CANVAS = 4 * SIZE  # A bird is drawn large and reduced, for smooth edges.

Colour = tuple[int, int, int]
Point = tuple[float, float]

# Sky, ground, the colour of the scenery, and the horizon's height from the top.
LANDSCAPES: dict[str, tuple[Colour, Colour, Colour, float]] = {
    "forest": ((52, 104, 66), (74, 78, 44), (92, 62, 40), 0.80),
    "meadow": ((168, 214, 242), (142, 186, 96), (236, 170, 200), 0.50),
    "desert": ((240, 196, 156), (200, 146, 92), (104, 128, 76), 0.55),
    "snow": ((150, 158, 178), (206, 216, 232), (232, 236, 246), 0.60),
    "lake": ((198, 214, 208), (84, 156, 166), (72, 122, 84), 0.35),
    "ocean": ((122, 164, 210), (30, 70, 122), (160, 196, 220), 0.30),
    "marsh": ((176, 176, 146), (88, 112, 98), (146, 136, 66), 0.45),
    "beach": ((150, 208, 236), (226, 206, 160), (66, 178, 196), 0.60),
}

# The bird faces right; x and y run from -1 to 1, y downwards.
BEAKS: dict[str, list[Point]] = {
    "short": [(0.50, -0.42), (0.76, -0.31), (0.50, -0.20)],
    "long": [(0.50, -0.41), (1.10, -0.33), (1.10, -0.28), (0.50, -0.22)],
    "hooked": [
        *((0.48, -0.47), (0.76, -0.47), (0.91, -0.30)),
        *((0.86, 0.03), (0.72, -0.18), (0.48, -0.18)),
    ],
}
TAILS: dict[str, list[Point]] = {
    "stubby": [(-0.40, 0.02), (-0.72, 0.02), (-0.72, 0.26), (-0.40, 0.32)],
    "streamer": [(-0.40, 0.04), (-1.02, 0.48), (-1.02, 0.72), (-0.88, 0.70), (-0.40, 0.34)],
    "forked": [
        *((-0.40, 0.02), (-0.94, -0.36), (-1.02, -0.22), (-0.72, 0.10)),
        *((-1.04, 0.32), (-0.98, 0.46), (-0.40, 0.32)),
    ],
}
CREST: list[Point] = [(0.50, -0.50), (0.36, -0.96), (0.22, -0.72), (-0.02, -0.90), (0.08, -0.42)]
HORN: Colour = (255, 112, 130)


@dataclass(frozen=True)
class Bird:
    """A picture that is drawn when it is opened."""

    traits: Traits
    habitat: str
    seed: int

    @property
    def identity(self) -> str:
        return repr(self)

    def only(self, part: str) -> Bird:
        return _Part(self.traits, self.habitat, self.seed, part)

    def _paint(self, pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
        _paint_habitat(pen, self.habitat, rng)
        _paint_bird(pen, self.traits, rng)

    def open(self) -> Image.Image:
        rng = np.random.default_rng(self.seed)
        canvas = Image.new("RGB", (CANVAS, CANVAS))
        self._paint(ImageDraw.Draw(canvas), rng)
        light = rng.uniform(0.82, 1.08) * rng.uniform(0.96, 1.04, 3)
        pixels = np.asarray(canvas.reduce(CANVAS // SIZE)) * light
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@dataclass(frozen=True)
class _Part(Bird):
    """The same picture's `subject` on grey, or its `background` alone."""

    part: str

    def _paint(self, pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
        # What is hidden is painted all the same, so that the rest gets the same draws.
        elsewhere = ImageDraw.Draw(Image.new("RGB", (1, 1)))
        pen.rectangle((0, 0, CANVAS, CANVAS), "grey")
        _paint_habitat(pen if self.part == "background" else elsewhere, self.habitat, rng)
        _paint_bird(pen if self.part == "subject" else elsewhere, self.traits, rng)


def _vary(colour: Colour, rng: np.random.Generator) -> tuple[int, ...]:
    return tuple((np.array(colour) + rng.integers(-10, 11, 3)).clip(0, 255).tolist())


def _paint_habitat(pen: ImageDraw.ImageDraw, habitat: str, rng: np.random.Generator) -> None:
    sky, ground, detail = (_vary(colour, rng) for colour in LANDSCAPES[habitat][:3])
    horizon = LANDSCAPES[habitat][3] + rng.uniform(-0.1, 0.1)

    def box(*edges: float) -> list[float]:
        return [edge * CANVAS for edge in edges]

    pen.rectangle(box(0, 0, 1, horizon), sky)
    pen.rectangle(box(0, horizon, 1, 1), ground)
    if habitat == "beach":
        pen.rectangle(box(0, horizon - 0.2, 1, horizon), detail)
        return
    for _ in range(2 if habitat == "desert" else rng.integers(3, 6)):
        x, y, depth = rng.uniform(0, 1), rng.uniform(0, 1), rng.uniform(horizon, 1)
        if habitat == "forest":
            pen.rectangle(box(x - 0.04, 0, x + 0.04, depth), detail)
        elif habitat == "meadow":
            pen.ellipse(box(x - 0.035, depth - 0.035, x + 0.035, depth + 0.035), detail)
        elif habitat == "desert":
            pen.rounded_rectangle(
                box(x - 0.04, horizon - 0.22, x + 0.04, horizon + 0.05), 4, detail
            )
        elif habitat == "snow":
            pen.ellipse(box(x - 0.03, y - 0.03, x + 0.03, y + 0.03), detail)
        elif habitat == "lake":
            pen.chord(box(x - 0.2, horizon - 0.12, x + 0.2, horizon + 0.12), 180, 360, detail)
        elif habitat == "ocean":
            pen.rectangle(box(x - 0.12, depth, x + 0.12, depth + 0.03), detail)
        else:
            pen.rectangle(box(x - 0.02, depth - 0.45, x + 0.02, depth), detail)


def _oval(x: float, y: float, width: float, height: float, arc: Point = (0, 360)) -> list[Point]:
    angles = np.radians(np.linspace(*arc, 20))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


def _paint_bird(pen: ImageDraw.ImageDraw, traits: Traits, rng: np.random.Generator) -> None:
    scale = rng.uniform(0.39, 0.46) * CANVAS
    tilt = math.radians(rng.uniform(-14, 14))
    facing = rng.choice([-1, 1])
    centre = (0.5 + rng.uniform(-0.05, 0.05, 2)) * CANVAS
    turn = np.array([[math.cos(tilt), math.sin(tilt)], [-math.sin(tilt), math.cos(tilt)]])
    body, wing = _vary(COLOURS[traits.body], rng), _vary(COLOURS[traits.wing], rng)

    def fill(shape: Sequence[Point], colour: tuple[int, ...]) -> None:
        points = np.array(shape) @ turn * (facing * scale, scale) + centre
        pen.polygon(points.ravel().tolist(), colour)

    for leg in (-0.16, 0.10):
        fill([(leg, 0.5), (leg + 0.07, 0.5), (leg + 0.07, 0.86), (leg, 0.86)], (70, 50, 40))
    fill(TAILS[traits.tail], body)
    fill(_oval(-0.04, 0.20, 0.54, 0.42), body)
    if traits.marking == "bibbed":
        fill(_oval(-0.04, 0.20, 0.54, 0.42, (-38, 72)), wing)
    fill(_oval(-0.16, 0.16, 0.32, 0.20), wing)
    if traits.marking == "banded":
        fill([(-0.24, -0.06), (-0.07, -0.06), (-0.07, 0.38), (-0.24, 0.38)], body)
    head = wing if traits.marking == "hooded" else body
    if traits.crest == "crested":
        fill(CREST, head)
    fill(BEAKS[traits.beak], HORN)
    fill(_oval(0.30, -0.32, 0.28, 0.28), head)
    fill(_oval(0.37, -0.36, 0.075, 0.075), (250, 250, 250) if sum(head) < 200 else (15, 15, 15))
