import errno
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ksznet.errors import InputError
from ksznet.io.cache import Cache
from ksznet.io.checkpoints import load_checkpoint, save_checkpoint
from ksznet.io.files import atomic
from ksznet.io.shards import Shard, write_shard


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "full")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_runs_share_a_cache_and_parameters_name_its_entries(tmp_path):
    made = []

    def make(path):
        made.append(path)
        time.sleep(0.1)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda size: Cache(tmp_path).entry("box", {"size": size}, make), [1, 1, 1, 2]))
    assert len(made) == len(set(paths)) == 2 and all(path.read_text() == "whole" for path in paths)


def test_shards_round_trip_and_compress(tmp_path, rng):
    cubes = (rng.poisson(0.3, (50, 25, 25, 25)) / 0.3 - 1).astype(np.float16)
    write_shard(path := tmp_path / "s.h5", ({"cube": part} for part in np.array_split(cubes, 3)))
    np.testing.assert_array_equal(Shard(path).read(5, 45)["cube"], cubes[5:45])
    assert path.stat().st_size < cubes.nbytes / 2
    (cut := tmp_path / "cut.h5").write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(InputError, match="cut.h5: truncated"):
        Shard(cut)


@given(st.lists(st.integers(1, 700), min_size=1, max_size=4), st.floats(0, 1), st.integers(1, 900))
def test_any_rows_of_a_shard_come_back(tmp_path_factory, sizes, place, count):
    rng, n = np.random.default_rng(0), sum(sizes)
    arrays = {"wide": rng.random((n, 30, 9)), "narrow": rng.integers(9, size=(n, 8)), "flat": rng.random(n, np.float32)}
    parts = np.split(np.arange(n), np.cumsum(sizes)[:-1])
    path, first = tmp_path_factory.mktemp("shard") / "s.h5", int(place * (n - 1))
    write_shard(path, ({name: values[rows] for name, values in arrays.items()} for rows in parts))
    np.testing.assert_equal(
        Shard(path).read(first, first + count), {name: values[first : first + count] for name, values in arrays.items()}
    )


def test_hdf5s_own_filter_reads_a_shard(tmp_path, rng, shell):
    values = rng.integers(3, size=(1001, 70))
    write_shard(tmp_path / "s.h5", [{"a": values}])
    shell("-c", "import h5py, hdf5plugin, numpy; numpy.save('a.npy', h5py.File('s.h5')['a'])", cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), values)


def test_a_damaged_chunk_is_named(tmp_path):
    write_shard(path := tmp_path / "s.h5", [{"a": np.arange(5000) // 7}])
    with h5py.File(path) as file:
        chunk = file["a"].id.get_chunk_info(1)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + 30)
        file.write(bytes(chunk.size - 30))
    with pytest.raises(InputError, match="s.h5: truncated"):
        Shard(path).read(0, 5000)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_bad_checkpoints_are_named_and_never_run(tmp_path):
    torch.save({"ksznet": Payload(tmp_path / "ran"), "format_version": 1}, tmp_path / "code.ckpt")
    torch.save({"ksznet": {}, "format_version": 99}, tmp_path / "newer.ckpt")
    torch.save({"weights": torch.ones(3)}, tmp_path / "foreign.ckpt")
    save_checkpoint(tmp_path / "whole.ckpt", {"ksznet": {}, "weights": torch.ones(1000)})
    (tmp_path / "cut.ckpt").write_bytes((tmp_path / "whole.ckpt").read_bytes()[:2000])
    for name, cause in {
        "code": "could run code",
        "newer": "upgrade ksznet",
        "foreign": "not a ksznet",
        "cut": "truncated",
    }.items():
        with pytest.raises(InputError, match=f"{name}.ckpt: .*{cause}"):
            load_checkpoint(tmp_path / f"{name}.ckpt")
    assert not (tmp_path / "ran").exists()
