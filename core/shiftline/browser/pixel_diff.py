"""Which pixels differ between two screenshots, leaving out the areas that differ from one load to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from PIL import Image, ImageChops, ImageFilter

# A clock's other digits lie beside those that were seen to change, so a varying area is widened by this much.
_MARGINS = ((48, 0), (0, 6))
# It fills the space beyond the shorter of two pages, and is a colour that no page is likely to have.
_BEYOND = (255, 0, 254)
_MARK = (230, 0, 90)


@dataclass(frozen=True)
class PixelDiff:
    """`share` is the part of the picture that changed, and `varying` the part that was left out.

    `marked` is the change's picture, with the changed part coloured.
    """

    share: float
    varying: float
    marked: Image.Image


def pixel_diff(before: Sequence[Image.Image], after: Sequence[Image.Image]) -> PixelDiff:
    """Compare screenshots. Each side has several loads, and what varies between them is left out."""
    size = max(picture.width for picture in (*before, *after)), max(picture.height for picture in (*before, *after))
    varying = Image.new("L", size)
    for first, *others in (before, after):
        for other in others:
            varying = ImageChops.lighter(varying, _different(first, other, size))
    varies = varying.getbbox() is not None
    for margin in _MARGINS if varies else ():
        varying = _any(varying.filter(ImageFilter.BoxBlur(margin)))
    changed = ImageChops.subtract(_different(before[0], after[0], size), varying)
    faded = Image.blend(_padded(after[0], size), Image.new("RGB", size, "white"), 0.7)
    faded.paste(_MARK, mask=changed)
    area = size[0] * size[1]
    return PixelDiff(changed.histogram()[255] / area, varying.histogram()[255] / area, faded)


def _different(one: Image.Image, other: Image.Image, size: tuple[int, int]) -> Image.Image:
    bands = ImageChops.difference(_padded(one, size), _padded(other, size)).split()
    return _any(reduce(ImageChops.lighter, bands))


def _any(mask: Image.Image) -> Image.Image:
    return mask.point(lambda value: 255 if value else 0)


def _padded(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    canvas = Image.new("RGB", size, _BEYOND)
    canvas.paste(picture)
    return canvas
