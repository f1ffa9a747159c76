import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from support import BOX, SIZE, boxes_of, by_path, encoded, jpeg, kinds, labelme, merged, picture, shape, voc

from leafcurate.files.images import Photo

Turn = Image.Transpose
# How a camera stores an upright picture under each EXIF orientation.
STORED = {2: Turn.FLIP_LEFT_RIGHT, 3: Turn.ROTATE_180, 4: Turn.FLIP_TOP_BOTTOM, 5: Turn.TRANSPOSE, 6: Turn.ROTATE_90,
          7: Turn.TRANSVERSE, 8: Turn.ROTATE_270}  # fmt: skip


def marked():
    image = Image.new("RGB", SIZE, "black")
    image.paste("white", tuple(map(int, BOX)))
    return image


def marker_box(image):
    return image.convert("L").point(lambda value: 255 * (value > 127)).getbbox()


def stored(orientation, format="JPEG"):
    image, exif = marked().transpose(STORED[orientation]) if orientation > 1 else marked(), Image.Exif()
    exif[274] = orientation
    return image, encoded(image, format, exif=exif)


def exported_image(dataset, tmp_path):
    dataset.export(tmp_path / "out")
    return next((tmp_path / "out/images/train").iterdir())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_exported_upright_with_its_box(tmp_path, orientation, format):
    dataset = merged(tmp_path, {"a.jpg": stored(orientation, format)[1], "a.json": labelme(shape())})
    [image] = dataset.images()
    assert ((image.width, image.height), boxes_of(image), kinds(dataset)) == (SIZE, [BOX], [])
    written = Image.open(exported_image(dataset, tmp_path))
    assert marker_box(written) == BOX
    assert written.getexif().get(274, 1) == 1


@pytest.mark.parametrize("orientation", range(5, 9))
def test_voc_in_either_frame(tmp_path, orientation):
    raw, data = stored(orientation)
    files = {"a.jpg": data, "a.xml": voc(marker_box(raw), size=raw.size), "b.jpg": data + b"\0", "b.xml": voc(BOX)}
    assert [boxes_of(image) for image in merged(tmp_path, files).images()] == [[BOX], [BOX]]


@pytest.mark.parametrize(
    ("orientation", "size", "found"),
    [(2, SIZE, True), (3, SIZE, True), (4, SIZE, True), (6, SIZE, False), (6, None, True), (1, None, False)],
)
def test_a_turn_that_the_size_cannot_show_is_reported(tmp_path, orientation, size, found):
    dataset = merged(tmp_path, {"a.jpg": stored(orientation)[1], "a.xml": voc(BOX, size=size)})
    assert (boxes_of(dataset.images()[0]), "exif_frame" in kinds(dataset)) == ([BOX], found)


def test_boxes_that_fit_only_the_stored_frame_are_turned(tmp_path):
    dataset = merged(tmp_path, {"a.jpg": stored(6)[1], "a.xml": voc((20, 50, 60, 90), size=None)})
    assert boxes_of(dataset.images()[0]) == [BOX]


def sixteen_bit():
    return Image.fromarray(np.asarray(marked().convert("L"), np.uint16) * 200 + 2000)


def transparent():
    image = marked().convert("RGBA")
    image.paste((0, 0, 0, 0), tuple(map(int, BOX)))
    return image


ODD_FILES = {
    "png": encoded(marked(), "PNG"),
    "webp": encoded(marked(), "WEBP", lossless=True),
    "gif": encoded(marked(), "GIF"),
    "avif": encoded(marked(), "AVIF", quality=100),
    "compressed tiff": encoded(marked(), "TIFF", compression="tiff_lzw"),
    "palette tiff": encoded(marked().convert("P"), "TIFF"),
    "bmp": encoded(marked(), "BMP"),
    "cmyk": encoded(marked().convert("CMYK")),
    "grey": encoded(marked().convert("L")),
    "alpha": encoded(transparent(), "PNG"),
    "16-bit": encoded(sixteen_bit(), "PNG"),
    "trailing bytes": encoded(marked()) + b"motion photo",
}


@pytest.mark.parametrize("kind", ODD_FILES)
def test_odd_files_are_read_by_content_and_exported_plain(tmp_path, kind):
    path = exported_image(merged(tmp_path, {"a.JPG": ODD_FILES[kind], "a.json": labelme(shape())}), tmp_path)
    written = Image.open(path)
    assert (written.mode, written.format, marker_box(written)) == (
        "RGB",
        "PNG" if path.suffix == ".png" else "JPEG",
        BOX,
    )
    assert path.suffix == ".png" or path.read_bytes().endswith(b"\xff\xd9")


def test_heic(tmp_path, request):
    data = (request.path.parent / "synthetic-marker.heic").read_bytes()
    path = exported_image(merged(tmp_path, {"a.HEIC": data, "a.json": labelme(shape())}), tmp_path)
    assert marker_box(Image.open(path, formats=["JPEG"])) == BOX


def huge_png():
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 20000, 13000, 8, 2, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not an image"),
        (jpeg(1)[:1500], "truncated"),
        (encoded(picture(), "PNG")[:3000], "truncated"),
        (huge_png(), "250 megapixels"),
    ],
    ids=["empty", "html", "cut jpeg", "cut png", "huge"],
)
def test_an_unreadable_file_is_listed_with_its_cause_and_the_rest_goes_on(tmp_path, data, cause):
    dataset = merged(tmp_path, {"a.jpg": jpeg(), "a.json": labelme(shape()), "bad.jpg": data})
    images = by_path(dataset)
    assert (images["a.jpg"].status, images["bad.jpg"].status) == ("kept", "unreadable")
    [finding] = dataset.findings()
    assert finding.path == "bad.jpg"
    assert cause in finding.cause


def test_reduced_decoding_keeps_the_shape():
    assert Photo(jpeg(size=(1000, 600)), "a").decode(100, fit=True).shape == (60, 100, 3)


def test_a_photo_decodes_again_at_another_size():
    photo = Photo(encoded(Image.new("RGB", (800, 400))), "a")
    assert [photo.decode(100, grey=True).shape, photo.decode().shape] == [(50, 100), (400, 800, 3)]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_16_bit_file_is_scaled_by_the_depth_that_it_uses(suffix, channels, bits):
    blue_green_red = np.array([0.2, 0.4, 0.8]) * (2**bits - 1)
    values = [blue_green_red[2]] if channels == 1 else [*blue_green_red, 65535][:channels]
    data = cv2.imencode(suffix, np.full((8, 12, channels), values).round().astype(np.uint16))[1].tobytes()
    assert Photo(data, "a").decode()[0, 0].tolist() == ([204] * 3 if channels == 1 else [204, 102, 51])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_the_hosts_pillow_settings_are_neither_obeyed_nor_changed(monkeypatch, format):
    assert Image.MAX_IMAGE_PIXELS == 89_478_485  # Pillow's own
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert Photo(encoded(marked(), format), "a").decode().shape == (80, 100, 3)


def test_a_mask_keeps_its_palette_indices():
    mask = Image.new("P", (4, 2), 3)
    mask.putpalette(range(30))
    assert Photo(encoded(mask, "PNG"), "a").mask_values().tolist() == [[3] * 4] * 2


def test_capture_time():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2024:05:31 14:30:05"
    assert Photo(jpeg(exif=exif), "a").captured == "2024-05-31T14:30:05"
    exif.get_ifd(0x8769)[0x9003] = "0000:00:00 00:00:00"
    assert Photo(jpeg(exif=exif), "a").captured is None
