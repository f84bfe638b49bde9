"""A trained network behind the model interface, on one device or several."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor
from tqdm import tqdm

from ksznet.catalog import Provenance
from ksznet.models.base import Domain, Prediction
from ksznet.models.nn.calibration import one_sigma_quantile, survey_area
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.inputs import prediction_batches
from ksznet.models.nn.process import prepare_process, reusing_large_blocks
from ksznet.physics.constants import Array
from ksznet.stats.scores import scores
from ksznet.velocity.volume import Volume

if TYPE_CHECKING:
    from ksznet.models.nn.module import VelocityNetwork


@dataclass(frozen=True)
class NetworkModel:
    """A `network`, and the `hardware` on which it predicts."""

    network: "VelocityNetwork"
    hardware: Hardware = Hardware()

    @property
    def provenance(self) -> Provenance:
        """What a catalogue records of these velocities."""
        return self.network.provenance

    @property
    def domain(self) -> Domain | None:
        """The range of data that the network was trained on."""
        return self.network.domain

    def predict(self, context: Volume) -> Prediction:
        """Calibrated velocities. They are computed in float32, so that every machine gives the same catalogue."""
        if self.domain:
            self.domain.check(context)
        outputs = self._outputs(context)
        velocities = (outputs[0] * self.network.gain.cpu()).double().numpy()
        notes = self.network.notes(context)
        if not self.network.gives_errors:
            return Prediction(velocities, notes=notes)
        own_error = float(self.network.error_gain) * outputs[1].double().numpy()
        unseen_modes = float(self.network.survey_error) / survey_area(context) ** 0.5
        return Prediction(velocities, np.hypot(own_error, unseen_modes), notes=notes)

    def calibrate_velocities(self, validation: Volume) -> None:
        """Give truth on prediction a slope of 1 in `validation`."""
        self.network.calibrate(scores(self._outputs(validation)[0].numpy(), np.asarray(validation.v_true)))

    def calibrate_errors(self, validation: Volume, surveys: Iterable[Volume] = ()) -> None:
        """Make the errors hold 68.3% of the truths in `validation`, and then in `surveys` too.

        A box says nothing of the surveys' term, so without any survey a fine-tuned network keeps the one that it had.
        """
        network = self.network
        survey_error = float(network.survey_error) if validation.observer is None else 0.0
        network.survey_error.zero_()
        network.error_gain.fill_(1)
        residuals, errors = self._residuals_and_errors(validation)
        network.error_gain.fill_(one_sigma_quantile(residuals / errors))

        lacking_variances = []
        for survey in surveys:
            residuals, errors = self._residuals_and_errors(survey)
            lacking_variances.append((residuals**2 - errors**2) * survey_area(survey))
        if lacking_variances:
            survey_error = max(one_sigma_quantile(np.concatenate(lacking_variances)), 0) ** 0.5
        network.survey_error.fill_(survey_error)

    def _residuals_and_errors(self, volume: Volume) -> tuple[Array, Array]:
        prediction = self.predict(volume)
        return np.abs(prediction.v_los - np.asarray(volume.v_true)), np.asarray(prediction.v_los_err)

    def _outputs(self, volume: Volume) -> Tensor:
        """A row of uncalibrated velocities and, if the network gives them, one of errors."""
        fabric = Fabric(**replace(self.hardware, precision="32").arguments())
        # Spawned processes share a tensor that they are given. A returned one would fill their pipe, and hang.
        outputs = torch.empty((1 + self.network.gives_errors, len(volume)))
        was_training = self.network.training
        order = volume.mesh.nearby_order(volume.targets)
        fabric.launch(partial(_fill_outputs, network=self.network.eval(), volume=volume.select(order), result=outputs))
        self.network.train(was_training)
        return outputs[:, np.argsort(order)]


def _fill_outputs(fabric: Fabric, network: "VelocityNetwork", volume: Volume, result: Tensor) -> None:
    """Each rank computes one share of the targets, and their sum is the whole."""
    first = len(volume) * fabric.global_rank // fabric.world_size
    stop = len(volume) * (fabric.global_rank + 1) // fabric.world_size
    share = volume.select(slice(first, stop))
    network.to(fabric.device)
    prepare_process()
    outputs = torch.zeros_like(result, device=fabric.device)
    hidden = None if fabric.is_global_zero else True
    with (
        reusing_large_blocks(),
        torch.inference_mode(),
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False),  # by default a GPU rounds to 10 bits
        tqdm(total=len(share), desc="Predicting", unit=" targets", leave=False, disable=hidden) as bar,
    ):
        for batch in prediction_batches(network, share, fabric.device) if len(share) else ():
            velocity, error = network(batch)
            columns = slice(first, first + len(velocity))
            outputs[0, columns] = velocity
            if network.gives_errors:
                outputs[1, columns] = error
            first = columns.stop
            bar.update(len(velocity))
    result.copy_(fabric.strategy.all_reduce(outputs, reduce_op="sum"))
