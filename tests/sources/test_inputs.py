"""Reading samples from files."""

import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from symprobe import SymprobeError
from symprobe.sources.inputs import read_inputs


def test_every_kind_of_file_gives_the_same_episodes(samples, tmp_path):
    episode, step = np.divmod(np.arange(60), 20)
    table = pd.DataFrame(samples.astype(float), columns=list("abcdef"))
    marked = table.assign(Episode=episode + 9, step=step)
    np.savez(tmp_path / "log.npz", obs=samples, actions=samples[:, :3], episode=episode)
    marked.to_csv(tmp_path / "plain.csv")
    marked.to_csv(tmp_path / "commas.csv", sep=";", decimal=",", index=False)
    marked.to_excel(tmp_path / "sheet.xlsx", index=False)
    marked.sort_values(["Episode", "step"], ascending=[True, False]).to_parquet(tmp_path / "a.pq")
    table.assign(time=step / 50).to_csv(tmp_path / "restarting.tsv", sep="\t", index=False)
    for path in tmp_path.iterdir():
        found = read_inputs(path)
        assert np.allclose(found.rows, samples) and np.array_equal(found.ages, step), path


def test_files_that_cannot_be_read_name_the_cause(samples, tmp_path):
    np.savetxt(tmp_path / "headless.csv", samples, delimiter=",")
    np.save(tmp_path / "ragged.npy", np.array([samples, samples[:5]], object))
    np.savez(tmp_path / "two.npz", a=samples, b=samples)
    (tmp_path / "samples.pt").write_bytes(b"")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "cat.jpg").write_text("no picture")
    for name, message in {
        "headless.csv": "Add a header",
        "ragged.npy": "np.savez",
        "two.npz": "'observations'",
        "samples.pt": "pickle",
        "broken": "cat.jpg",
        "missing": "no file",
    }.items():
        with pytest.raises(SymprobeError, match=message):
            read_inputs(tmp_path / name)


def test_pictures_are_upright_and_of_one_size(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(6, 8), dtype=np.uint8)
    lying, exif = Image.fromarray(np.rot90(pixels)), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    lying.save(tmp_path / "a.png", exif=exif)
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "b.png")
    (tmp_path / "._a.png").write_text("what macOS leaves on a stick")
    assert np.allclose(read_inputs(tmp_path).rows * 255, [[pixels], [pixels]])
    Image.new("RGBA", (30, 20), "red").save(tmp_path / "c.png")
    assert read_inputs(tmp_path).rows.shape == (3, 3, 224, 224)
    assert read_inputs(tmp_path, 5).rows[2, :, 0, 0].tolist() == [1, 0, 0]


def deep_png(path, pixels):
    """Written by hand, since Pillow saves no colours of 16 bits."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(lines), b"IEND"
    parts = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_pictures_keep_all_their_16_bits(channels, tmp_path):
    pixels = np.random.default_rng(0).integers(2**16, size=(6, 8, channels))
    deep_png(tmp_path / "a.png", pixels)
    (found,) = read_inputs(tmp_path).rows
    assert np.array_equal((found * 65535).round(), np.moveaxis(pixels, -1, 0)[:3])
    deep_png(tmp_path / "a.png", np.full((6, 8, channels), 200))  # which 8 bits would make black
    assert np.allclose(read_inputs(tmp_path, 4).rows * 65535, 200)


def test_columns_are_matched_to_generators_that_name_them(on_samples, samples):
    moves = {"from": [0, 1, 2], "to": [1, 0, 2], "name": ["Left", "Right", "Height"]}
    mirror = pd.DataFrame(moves).assign(kind="observation")
    log = pd.DataFrame(samples[:, :4], columns=["reward", "height", "right", "left"])
    found = on_samples(lambda x: x[:, 0], log.assign(remark="fine"), mirror)
    assert found.tables["residuals"].offset.item() == pytest.approx((log.left - log.right).mean())
