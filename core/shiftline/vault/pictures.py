"""Decoding a picture that a person, a product or a browser has made."""

from io import BytesIO
from typing import TYPE_CHECKING

from shiftline.errors import ShiftlineError

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_FILE_BYTES = 20_000_000
MAX_PIXELS = 50_000_000
ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".avif")
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "AVIF")


class BadPicture(ShiftlineError):
    """A picture cannot be used. The message is a clause that can follow "because"."""


def open_picture(content: bytes) -> "Image":
    """Decode a picture, turned upright and with a white background. An animation gives its first frame."""
    from PIL import Image, ImageOps

    too_large = BadPicture(f"it is over {MAX_FILE_BYTES // 10**6} MB or {MAX_PIXELS // 10**6} megapixels")
    if len(content) > MAX_FILE_BYTES:
        raise too_large
    try:
        opened = Image.open(BytesIO(content), formats=_FORMATS)
        if opened.width * opened.height > MAX_PIXELS:
            raise too_large
        upright = ImageOps.exif_transpose(opened)
        # Converting 16-bit grey would clip it to white.
        picture = (upright.point(lambda value: value / 257) if upright.mode == "I;16" else upright).convert("RGBA")
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise BadPicture("it is not a whole PNG, JPEG, GIF, WebP, BMP or AVIF file") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
