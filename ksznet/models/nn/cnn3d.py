"""The 3D CNN of Tanimura et al. (2022)."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ksznet.errors import InputError
from ksznet.models.nn.convolutions import PooledConvolutions
from ksznet.models.nn.module import VELOCITY_SCALE, Batch, VelocityNetwork
from ksznet.physics.constants import Array
from ksznet.velocity.cubes import CubeShape, cut_cubes
from ksznet.velocity.volume import Volume

_DELTA_SCALE = 0.5  # brings BOSS-like cubes to about unit variance


class Cnn3d(VelocityNetwork):
    """Blocks of 3³ convolution, ReLU and 2³ max-pooling, then two dense layers."""

    name = "cnn3d"

    def __init__(
        self,
        filters: Sequence[int] = (16, 32, 64),
        dense: int = 64,
        cube_cells: int = 25,
        cell_size: float = 10.0,
        learning_rate: float = 1e-3,
    ) -> None:
        super().__init__(
            filters=list(filters), dense=dense, cube_cells=cube_cells, cell_size=cell_size, learning_rate=learning_rate
        )
        self.cube = CubeShape(cube_cells, cell_size)
        side = cube_cells >> len(filters)
        if side == 0:
            raise InputError(f"{len(filters)} poolings need model.cube_cells of at least {2 ** len(filters)}")
        self.convolutions = PooledConvolutions(filters)
        self.head = nn.Sequential(nn.Linear(filters[-1] * side**3, dense), nn.ReLU(), nn.Linear(dense, 1))

    @property
    def feature_settings(self) -> dict[str, Any]:
        return asdict(self.cube)

    def features(self, volume: Volume) -> Iterator[dict[str, Array]]:
        return ({"cube": torch.from_numpy(cubes).half().numpy()} for cubes in cut_cubes(volume, self.cube))

    def forward(self, batch: Batch) -> tuple[Tensor, None]:
        features = self.convolutions(batch["cube"].float() * _DELTA_SCALE)
        return self.head(features.flatten(1))[:, 0].float() * VELOCITY_SCALE, None

    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.RMSprop(self.parameters(), self.settings["learning_rate"], alpha=0.9, eps=1e-7, foreach=True)

    def augment(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """One of 16: the square's eight symmetries about the line of sight keep v, and a flip along it negates v."""
        swap, *flips = rng.integers(2, size=4)
        cube = batch["cube"].flip([axis for axis, flip in enumerate(flips, 1) if flip])
        cube = cube.transpose(1, 2).contiguous() if swap else cube
        return {"cube": cube, "v_los": -batch["v_los"] if flips[2] else batch["v_los"]}
