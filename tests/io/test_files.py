import errno
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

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
