"""The readers, beside libraries that load the same files without checking them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import healpy as hp
import numpy as np
import pandas as pd
from astropy.table import Table

import ksznet
from benchmarks.sky import noise_map
from benchmarks.timing import Line, clusters, timed, versus
from ksznet.io.maps import write_map


def readers() -> Iterator[Line]:
    with TemporaryDirectory() as folder:
        for count, nside in ((30_000, 512), (3_000_000, 2048)):
            yield from _tables(Path(folder), count)
            yield _map(Path(folder), nside)


def _tables(folder: Path, count: int) -> Iterator[Line]:
    catalog = clusters(count)
    ksznet.write_catalog(folder / "c.fits", catalog)
    names = ("ra", "dec", "z", "m500", "v_los")
    pd.DataFrame({name: getattr(catalog, name) for name in names}).to_csv(folder / "c.csv", index=False)
    peers = {
        "csv": ("`pandas.read_csv`", pd.read_csv),
        "fits": ("astropy's `Table.read`", lambda path: Table.read(path, unit_parse_strict="silent").to_pandas()),
    }
    for kind, (name, read) in peers.items():
        ours, found = timed(partial(ksznet.read_catalog, folder / f"c.{kind}"))
        peer, expected = timed(partial(read, folder / f"c.{kind}"))
        np.testing.assert_allclose(found.v_los, expected["v_los"].to_numpy()[found.extra["row"]])
        assert len(found) > 0.9999 * count  # a few random objects fall close enough to count as duplicates
        yield versus(f"{count:,} clusters from {kind.upper()}", ours, name, peer)


def _map(folder: Path, nside: int) -> Line:
    sky, path = noise_map(ksznet.healpix(nside)), folder / "map.fits"
    write_map(path, sky.geometry, {"T": sky.values}, "uK", nested=True)
    (ours, found), (peer, expected) = (
        timed(lambda: ksznet.read_map(ksznet.MapFile(path))),
        timed(lambda: hp.read_map(path)),
    )
    np.testing.assert_array_equal(found.values, expected)
    return versus(f"a nested map of nside {nside}", ours, "`healpy.read_map`", peer)
