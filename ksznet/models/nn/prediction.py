"""A trained network behind the model interface, on one device or several."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor
from tqdm import tqdm

from ksznet.catalog import Provenance
from ksznet.limits import BATCH_ELEMENTS
from ksznet.models.base import Domain, Prediction
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.module import ONE_SIGMA, VelocityNetwork
from ksznet.models.nn.process import prepare_process
from ksznet.physics.constants import Array
from ksznet.velocity.volume import Volume


@dataclass(frozen=True)
class NetworkModel:
    network: VelocityNetwork
    hardware: Hardware = Hardware()

    @property
    def provenance(self) -> Provenance:
        return self.network.provenance

    @property
    def domain(self) -> Domain | None:
        return self.network.domain

    def predict(self, context: Volume) -> Prediction:
        """Calibrated velocities. They are computed in float32, so that every machine gives the same catalogue."""
        if self.domain:
            self.domain.check(context)
        fabric = Fabric(**replace(self.hardware, precision="32").arguments())
        # Spawned processes share a tensor that they are given. A returned one would fill their pipe, and hang.
        outputs = torch.empty((1 + self.network.gives_errors, len(context)))
        fabric.launch(partial(_predict, network=self.network, volume=context, result=outputs))
        velocities, *errors = outputs.double().numpy()
        notes = self.network.notes(context)
        if not errors:
            return Prediction(velocities, notes=notes)
        unseen = float(self.network.survey_error) / _area(context) ** 0.5
        return Prediction(velocities, np.hypot(float(self.network.error_gain) * errors[0], unseen), notes=notes)

    def calibrate_errors(self, validation: Volume, surveys: Iterable[Volume] = ()) -> None:
        """Make the errors hold 68.3% of the truths in `validation`, and then in `surveys` too."""

        def residuals_and_errors(volume: Volume) -> tuple[Array, Array]:
            prediction = self.predict(volume)
            return np.abs(prediction.v_los - np.asarray(volume.v_true)), np.asarray(prediction.v_los_err)

        self.network.survey_error.zero_()
        residuals, errors = residuals_and_errors(validation)
        self.network.error_gain.mul_(float(np.quantile(residuals / errors, ONE_SIGMA)))
        lacking = [(r**2 - e**2) * _area(survey) for survey in surveys for r, e in [residuals_and_errors(survey)]]
        if lacking:
            self.network.survey_error.fill_(max(float(np.quantile(np.concatenate(lacking), ONE_SIGMA)), 0) ** 0.5)


def _area(volume: Volume) -> float:
    """n(z) absorbs the radial modes, whose variance goes as one over the area, until the survey is only a patch."""
    return max(volume.sample_area, 0.3)


def _predict(fabric: Fabric, network: VelocityNetwork, volume: Volume, result: Tensor) -> None:
    """Fill `result` with rows of velocities and, if the network gives them, errors. Each rank takes one share."""
    done, stop = (len(volume) * rank // fabric.world_size for rank in (fabric.global_rank, fabric.global_rank + 1))
    share = volume.select(slice(done, stop))
    network.to(fabric.device).eval()
    prepare_process()
    outputs = torch.zeros_like(result, device=fabric.device)
    hidden = None if fabric.is_global_zero else True
    with (
        torch.inference_mode(),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),  # by default a GPU rounds to 10 bits
        tqdm(total=len(share), desc="Predicting", unit=" targets", leave=False, disable=hidden) as bar,
    ):
        for features in network.features(share):
            size = max(1, BATCH_ELEMENTS[fabric.device.type] // max(array[0].size for array in features.values()))
            tensors = [torch.as_tensor(array, device=fabric.device).split(size) for array in features.values()]
            for parts in zip(*tensors, strict=True):
                velocity, error = network(dict(zip(features, parts, strict=True)))
                rows = [velocity * network.gain, *([] if error is None else [error])]
                outputs[:, done : (done := done + len(velocity))] = torch.stack(rows)
                bar.update(len(velocity))
    result.copy_(fabric.strategy.all_reduce(outputs, reduce_op="sum"))
