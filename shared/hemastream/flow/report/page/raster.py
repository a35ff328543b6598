"""The dots of a plot as a PNG, with a pixel for each level."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL.ImageColor import getrgb

from hemastream.arrays import Integers, Levels, Mask
from hemastream.flow.kernels import kernel
from hemastream_schemas.diagnoses import Condition

_SIDE = 256
_GREYS = ("#ffffff", "#ccd1d8", "#b6bcc6", "#9ea6b2", "#878f9d")
_COUNTS_FOR_GREYS = (1, 2, 4, 10)
_MOST_BACKGROUND_EVENTS = 50_000
_FEW_EVENTS = 5000
_SPARSE = 600
_SHADES = (1.0, 0.85, 0.68, 0.5, 0.3)


@dataclass(frozen=True)
class Layer:
    mask: Mask
    colour: str
    outline: Sequence[Condition] = ()
    stands_out: bool = True
    """Its dots are enlarged if they are few."""
    shaded: bool = False
    """It is darker where it is dense. A whole tube would otherwise be one flat blot."""


def raster(x: Levels, y: Levels, layers: Sequence[Layer]) -> bytes:
    pixels = (~y).astype(np.uint16) << 8 | x
    step = max(len(pixels) - 1, 0) // _MOST_BACKGROUND_EVENTS + 1
    # Where they are too few to pile up, each is drawn dark.
    image = _greys(pixels, step, len(_GREYS) if len(pixels) < _FEW_EVENTS else 1)
    palette = list(bytes.fromhex("".join(_GREYS).replace("#", "")))
    for layer in layers:
        index, own = len(palette) // 3, _chosen(pixels, layer.mask)
        shades, colour = _SHADES if layer.shaded else _SHADES[:1], getrgb(layer.colour)
        palette += [round(part * shade) for shade in shades for part in colour]
        # A small clone must not be overlooked.
        enlarged = len(own if layer.stands_out else pixels) < _SPARSE
        _paint(image, own, index, enlarged)
        if layer.shaded:
            image[own] = index + _shade_of(own)
    return _png(image.reshape(_SIDE, _SIDE), bytes(palette))


@kernel
def _greys(pixels: Integers, step: int, weight: int) -> Levels:
    image = np.zeros(_SIDE * _SIDE, np.uint8)
    for pixel in pixels[::step]:
        image[pixel] = min(image[pixel] + weight, _COUNTS_FOR_GREYS[-1])
    one, two, three, four = _COUNTS_FOR_GREYS
    for place in range(len(image)):
        count = image[place]
        image[place] = (count >= one) + (count >= two) + (count >= three) + (count >= four)
    return image


@kernel
def _chosen(pixels: Integers, mask: Mask) -> Integers:
    chosen, count = np.empty(len(pixels), np.uint16), np.uint64(0)
    for event in range(len(pixels)):
        chosen[count] = pixels[event]
        count += np.uint64(mask[event])
    return chosen[:count]


@kernel
def _paint(image: Levels, pixels: Integers, index: int, enlarged: bool) -> None:
    for pixel in pixels:
        image[pixel] = index
        if enlarged:
            across = pixel + (pixel % _SIDE < _SIDE - 1)
            down = _SIDE * (pixel // _SIDE < _SIDE - 1)
            image[across] = image[pixel + down] = image[across + down] = index


def _shade_of(pixels: Integers) -> Levels:
    """By the logarithm of the number of events in each one's pixel."""
    counts = np.bincount(pixels, minlength=1)
    density = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 16) + 1)
    shades: Levels = (len(_SHADES) * density).astype(np.uint8).take(pixels)
    return shades


def _png(image: Levels, palette: bytes) -> bytes:
    """Pillow takes three times as long, and a report has some twenty plots."""
    rows = np.zeros((_SIDE, 1 + _SIDE), np.uint8)  # Each begins with its filter, which is none.
    rows[:, 1:] = image
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    chunks = (
        b"IHDR" + struct.pack(">II5B", _SIDE, _SIDE, 8, 3, 0, 0, 0),  # 8 bits, from a palette
        b"PLTE" + palette,
        b"IDAT" + packer.compress(rows.data) + packer.flush(),
        b"IEND",
    )
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
