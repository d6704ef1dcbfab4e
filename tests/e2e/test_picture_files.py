"""Each kind of file gives the pixels that Pillow makes of it."""

import io
import subprocess

import numpy as np
import pytest
from built import command_for
from drawing import noise, png, saved, saved_turned
from PIL import ExifTags, Image, ImageOps

RGB, RGBA = noise(333, 270), noise(333, 270, 4)
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def png_rows(pixels):
    return b"".join(b"\0" + row.tobytes() for row in pixels)


def exif_after_the_pixels():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return png(*RGB.size, png_rows(np.array(RGB)), eXIf=exif.tobytes()[6:])


FILES = {
    "jpeg": lambda: saved(RGB, "JPEG"),
    "jpeg 4:4:4": lambda: saved(RGB, "JPEG", subsampling=0),
    "progressive": lambda: saved(RGB, "JPEG", progressive=True),
    "grey jpeg": lambda: saved(RGB.convert("L"), "JPEG"),
    "cmyk": lambda: saved(Image.frombytes("CMYK", RGBA.size, RGBA.tobytes()), "JPEG"),
    "several frames": lambda: saved(RGB, "MPO", save_all=True, append_images=[noise(40, 30)]),
    "transparent png": lambda: saved(RGBA),
    "transparent colour": lambda: saved(RGB.point(lambda value: value & 128), transparency=(0, 0, 0)),
    "palette": lambda: saved(RGB.quantize(13), bits=4),
    "transparent palette": lambda: saved(RGBA.quantize(200)),
    "one bit": lambda: saved(RGB.convert("1")),
    "grey with alpha": lambda: saved(RGBA.convert("LA")),
    "16 bits": lambda: png(*RGB.size, png_rows(np.array(noise(2 * RGB.width, RGB.height))), depth=16),
    "interlaced": lambda: png(
        *RGB.size,
        b"".join(png_rows(np.array(RGB)[y::down, x::across]) for x, y, across, down in ADAM7),
        interlaced=True,
    ),
    "late exif": exif_after_the_pixels,
    "gif": lambda: saved(RGB, "GIF", interlace=False),
    "interlaced gif": lambda: saved(RGB, "GIF", interlace=True, comment="a" * 600),
    "transparent gif": lambda: saved(RGB.quantize(13), "GIF", transparency=3),
    "animated gif": lambda: saved(RGB, "GIF", save_all=True, append_images=[noise(*RGB.size, seed=1)], loop=0),
    "lossless webp": lambda: saved(RGB, "WEBP", lossless=True),
    "lossy webp": lambda: saved(RGB, "WEBP"),
    "transparent webp": lambda: saved(RGBA, "WEBP"),
    "animated webp with a cropped frame": lambda: saved(
        noise(200, 100).convert("RGBA").rotate(5).crop((-40, -24, RGB.width - 40, RGB.height - 24)),
        "WEBP",
        save_all=True,
        lossless=True,
        append_images=[noise(*RGB.size, seed=1)],
    ),
    "animated webp": lambda: saved(RGB, "WEBP", save_all=True, append_images=[noise(*RGB.size, seed=1)]),
}


@pytest.fixture
def read(build_dir, tmp_path):
    def read(file, max_pixels=1 << 20):
        (tmp_path / "picture").write_bytes(file)
        command = [*command_for(build_dir / "probes/pixels_probe"), tmp_path / "picture", str(max_pixels)]
        return Image.open(io.BytesIO(subprocess.check_output(command)))

    return read


def distance_from_pillow(actual, file):
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    return np.abs(np.array(on_white.resize(actual.size, Image.Resampling.BICUBIC), int) - np.array(actual)).max()


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_file(read, kind):
    file = FILES[kind]()
    actual = read(file)
    assert actual.size == ((256, 320) if kind == "late exif" else (320, 256))
    assert distance_from_pillow(actual, file) <= 1


def test_grey_in_16_bits_keeps_its_shades(read):
    shades = np.array(RGB.convert("L"))
    assert read(saved(Image.fromarray(shades.astype(np.uint16) * 257))) == read(saved(Image.fromarray(shades)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_gives_the_upright_pixels(read, orientation):
    upright = read(saved(RGB))
    assert read(saved_turned(RGB, orientation, "PNG")) == upright
    assert read(saved_turned(RGB, orientation, "WEBP", lossless=True)) == upright
    jpeg = saved_turned(RGB, orientation, "JPEG")
    assert distance_from_pillow(read(jpeg), jpeg) <= 1


@pytest.mark.parametrize(
    ("size", "max_pixels", "expected"),
    [
        ((1, 1), 1 << 20, (256, 256)),
        ((600, 9), 1 << 20, (2112, 32)),
        ((37, 101), 1 << 20, (160, 448)),
        ((320, 300), 1 << 20, (320, 288)),
        ((2001, 1499), 1 << 17, (416, 288)),
        ((900, 700), 1 << 10, (32, 32)),
    ],
)
def test_resizing_gives_pillows_very_values(read, size, max_pixels, expected):
    file = saved(noise(*size), compress_level=0)
    actual = read(file, max_pixels)
    assert actual.size == expected
    assert distance_from_pillow(actual, file) == 0
