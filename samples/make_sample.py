#!/usr/bin/env python3
"""Draws sample.jpg: a hillside town at dusk, with corners and blobs of many sizes."""

import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 640, 480
OVERSAMPLING = 3
SHORE_Y = 392

Colour = tuple[int, int, int]
Point = tuple[float, float]

WALLS = [(244, 226, 196), (232, 168, 96), (214, 110, 88), (150, 182, 190), (240, 200, 120)]
ROOFS = [(140, 58, 46), (96, 52, 56), (170, 80, 52), (62, 66, 88)]
HAZE = (196, 140, 150)
LAMP = (255, 232, 140)
SHADOW = (38, 36, 62)


def blend(a: Colour, b: Colour, share: float) -> Colour:
    red, green, blue = (round(x + (y - x) * share) for x, y in zip(a, b, strict=True))
    return red, green, blue


class Scene:
    """Draws in the final image's pixels, on a larger canvas for smooth edges."""

    def __init__(self) -> None:
        self.image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
        self.pen = ImageDraw.Draw(self.image)
        self.random = random.Random(4)

    def polygon(self, points: list[Point], colour: Colour) -> None:
        self.pen.polygon([(x * OVERSAMPLING, y * OVERSAMPLING) for x, y in points], colour)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], colour)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        self.pen.circle((x * OVERSAMPLING, y * OVERSAMPLING), radius * OVERSAMPLING, colour)

    def sky(self) -> None:
        for row in range(HEIGHT):
            glow = min(row / 250, 1) ** 1.4
            self.box(0, row, WIDTH, 1, blend((30, 42, 98), (252, 170, 130), glow))
        for _ in range(60):
            x, y = self.random.uniform(0, WIDTH), self.random.uniform(0, 95)
            self.disc(x, y, self.random.uniform(0.4, 1.3), (240, 236, 250))
        self.disc(520, 70, 26, (252, 244, 216))
        for dx, dy, radius in [(-9, -7, 6), (8, 5, 4), (-3, 13, 3), (11, -11, 2.5)]:
            self.disc(520 + dx, 70 + dy, radius, (222, 210, 190))

    def ridge(self, top: float, colour: Colour) -> None:
        outline: list[Point] = [(WIDTH, HEIGHT), (0, HEIGHT)]
        y = top
        for x in range(0, WIDTH + 1, 16):
            y += self.random.uniform(-11, 11) + (top - y) * 0.12
            outline.append((x, y))
        self.polygon(outline, colour)

    def tree(self, x: float, ground: float, scale: float, haze: float) -> None:
        for _ in range(14):
            leaf = blend((28, 62, 54), (104, 142, 78), self.random.random())
            dx, dy = self.random.gauss(0, 4.5), self.random.uniform(4, 30)
            self.disc(x + dx * scale, ground - dy * scale, 5 * scale, blend(leaf, HAZE, haze))

    def house(self, x: float, ground: float, scale: float, haze: float) -> float:
        """Returns its width."""
        columns, floors = self.random.randint(2, 4), self.random.randint(2, 4)
        width, height = (columns * 11 + 5) * scale, (floors * 14 + 4) * scale
        top = ground - height
        wall = blend(self.random.choice(WALLS), HAZE, haze)
        self.box(x, top, width, height + 40, wall)
        self.box(x + width, top, 5 * scale, height + 40, blend(wall, SHADOW, 0.45))
        eaves: list[Point] = [(x - 3 * scale, top), (x + width + 7 * scale, top)]
        peak = (x + width * self.random.uniform(0.4, 0.7), top - self.random.uniform(9, 20) * scale)
        self.polygon([*eaves, peak], blend(self.random.choice(ROOFS), HAZE, haze))
        for floor in range(floors):
            for column in range(columns):
                glass = self.random.choice([LAMP, SHADOW, SHADOW, (74, 92, 122)])
                corner = x + (5 + column * 11) * scale, top + (5 + floor * 14) * scale
                size = self.random.uniform(4.5, 6.5) * scale, self.random.uniform(6, 9) * scale
                self.box(*corner, *size, blend(glass, HAZE, haze))
        return width + 5 * scale

    def town(self) -> None:
        streets = 7
        for street in range(streets):
            nearness = street / (streets - 1)
            scale, haze = 0.45 + 0.6 * nearness, 0.45 * (1 - nearness)
            x = self.random.uniform(-30, 0)
            while x < WIDTH:
                hill = 75 * (1 - nearness) * np.exp(-(((x - 210) / 190) ** 2))
                ground = 262 + (SHORE_Y - 270) * nearness**1.3 - hill + self.random.uniform(-5, 5)
                x += self.house(x, ground, scale, haze) + self.random.uniform(0, 9) * scale
                if self.random.random() < 0.3:
                    self.tree(x, ground + 6, scale * 1.2, haze)
        for x in range(-6, WIDTH, 13):
            stone = blend((70, 66, 80), (150, 138, 134), self.random.random())
            self.box(x, SHORE_Y - 8, 13, 8, stone)


def add_water(pixels: NDArray[np.float64]) -> None:
    for depth in range(HEIGHT - SHORE_Y):
        ripple = round((1 + depth / 22) * np.sin(depth * 0.9 + 2 * np.sin(depth * 0.23)))
        reflection = np.roll(pixels[SHORE_Y - 1 - int(depth * 1.3)], ripple, axis=0)
        share = 0.62 - depth / 260
        pixels[SHORE_Y + depth] = share * reflection + (1 - share) * np.array([26, 46, 84])


def main() -> None:
    scene = Scene()
    scene.sky()
    scene.ridge(170, (150, 112, 142))
    scene.ridge(205, (112, 92, 128))
    scene.town()
    pixels = np.array(scene.image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS), np.float64)
    add_water(pixels)
    Image.fromarray(pixels.round().astype(np.uint8)).save(
        Path(__file__).with_name("sample.jpg"), quality=85, optimize=True
    )


if __name__ == "__main__":
    main()
