"""Photographs of a scene whose shape is known, with the tags that a camera would give them."""

import io
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from api import texture
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

pillow_heif.register_heif_opener()

SIZE = (320, 240)
FOCAL_35MM = 35
FOCAL_PX = FOCAL_35MM / 43.27 * np.hypot(*SIZE)


def tags(make="Maker", orientation=1, position=None, **exif_tags):
    """EXIF with tags by name, and a position as latitude, longitude and maybe altitude."""

    def rational(value):
        return IFDRational(round(value * 1000), 1000) if isinstance(value, float) else value

    def sexagesimal(degrees):
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        return tuple(rational(float(part)) for part in (*divmod(minutes, 60), seconds))

    exif = Image.Exif()
    exif.update({Base.Make: make, Base.Model: "Model", Base.Orientation: orientation})
    exif[IFD.Exif] = {Base[name]: rational(value) for name, value in exif_tags.items()}
    if position:
        north, east, *up = map(float, position)
        gps = {GPS.GPSLatitudeRef: "NS"[north < 0], GPS.GPSLatitude: sexagesimal(north)}
        gps |= {GPS.GPSLongitudeRef: "EW"[east < 0], GPS.GPSLongitude: sexagesimal(east)}
        if up:
            gps |= {GPS.GPSAltitudeRef: bytes([up[0] < 0]), GPS.GPSAltitude: rational(abs(up[0]))}
        exif[IFD.GPSInfo] = gps
    return exif


def encoded(pixels, kind, exif, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, exif=exif.tobytes(), **options)
    return file.getvalue()


def tagged(path, pixels=None, size=(120, 90), **tag_values):
    """Writes an image, by default of noise, in the format of its extension."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = Image.registered_extensions()[path.suffix]
    options = {"quality": 95} if kind == "JPEG" else {}
    pixels = texture(*size) if pixels is None else pixels
    path.write_bytes(encoded(pixels, kind, tags(**tag_values), **options))
    return path


def rotation_at(centre):
    """From the room to the camera that stands there."""
    forward = np.array([0, 0, 0.6]) - centre
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(forward, right), forward])


def view(centre):
    """From inside a room, whose two walls and floor meet at the origin; z is up."""
    x, y = np.meshgrid(*((np.arange(2 * side) + 0.5) / 2 - side / 2 for side in SIZE))
    rays = np.dstack([x, y, np.full_like(x, FOCAL_PX)]) @ rotation_at(centre)
    distances = np.where(rays < 0, -centre / rays, np.inf)
    points = centre + rays * distances.min(axis=2, keepdims=True)
    pixels = np.zeros(x.shape, np.uint8)
    for axis in range(3):
        texels = np.float32(50 * np.delete(points, axis, axis=2))
        wall = cv2.remap(texture(300, 300, seed=axis), texels, None, cv2.INTER_CUBIC)
        pixels = np.where(distances.argmin(axis=2) == axis, wall, pixels)
    return cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA)


def photograph_room(folder, count=5):
    """Writes 0.jpg, 1.jpg and so on, and returns where each was taken."""
    centres = {}
    for n in range(count):
        bearing = np.radians(45 + 9 * (n - count // 2))
        centre = np.array([4 * np.cos(bearing), 4 * np.sin(bearing), 1.8 + 0.3 * (n % 2)])
        position = (47 + centre[1] / 111_200, 8 + centre[0] / 75_800, 400 + centre[2])
        path = Path(folder, f"{n}.jpg")
        tagged(path, view(centre), position=position, FocalLengthIn35mmFilm=FOCAL_35MM)
        centres[path.name] = centre
    return centres
