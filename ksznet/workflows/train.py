"""`ksznet train`: fit a model, then score it on a part that it never saw."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ksznet.errors import InputError
from ksznet.io.checkpoints import save_checkpoint
from ksznet.models.base import Domain, summary
from ksznet.models.registry import MAP_MODELS, NETWORKS, load_model
from ksznet.models.trees.regressors import TreeSettings
from ksznet.models.trees.training import fit as fit_map_model
from ksznet.report.pairwise import importance
from ksznet.workflows import evaluate, highres
from ksznet.workflows.config import plain
from ksznet.workflows.datasets import Dataset, Part, training_set
from ksznet.workflows.folder import read_json, write_json
from ksznet.workflows.session import Run

if TYPE_CHECKING:
    from ksznet.models.nn.module import VelocityNetwork

log = logging.getLogger(__name__)
_BEST, _LAST = "checkpoints/best.ckpt", "checkpoints/last.ckpt"
_BUFFER = 125.0  # Mpc/h: half of the paper's cube


def main(run: Run) -> dict[str, Any]:
    name = run.cfg.model.name
    if name == "linear_t21":
        raise InputError("model=linear_t21 has nothing to train; score it with ksznet evaluate")
    if name in MAP_MODELS:
        return _fit_map_model(run)
    torch.manual_seed(int(run.rng("weights").integers(2**63)))
    model = evaluate.configured_model(run)
    dataset = training_set(run, model.cube.side / 2 if name == "cnn3d" else _BUFFER)
    if name in NETWORKS:
        checkpoint = _fit_network(run, model, dataset)
        if model.gives_errors and run.is_main:
            _calibrate_errors(checkpoint, dataset)
    else:
        checkpoint = run.output(_BEST)
        save_checkpoint(checkpoint, model.fit((p.load().context for p in dataset.train), dataset.split).to_checkpoint())
    split = dataset.split and {key: value for key, value in dataset.split.items() if key != "fingerprint"}
    more = {"checkpoint": checkpoint.resolve(), "split": split}
    return evaluate.predict_and_score(run, load_model(checkpoint, run.hardware), dataset.test.load(), more)


def tree_settings(run: Run) -> TreeSettings | None:
    options = plain(run.cfg.model)
    name = options.pop("name")
    return TreeSettings(**options, rounds=run.cfg.trainer.rounds) if name == "lightgbm" else None


def _fit_map_model(run: Run) -> dict[str, Any]:
    train, validation, test = highres.pure_scenes(run)
    log.info("Training on %d halos, and calibrating on %d", len(train), len(validation))
    model, report = fit_map_model(train, validation, highres.telescope(run), tree_settings(run), run.rng("trees"))
    checkpoint = run.output(_BEST)
    save_checkpoint(checkpoint, model.to_checkpoint())
    for number, loss in enumerate(report.pop("loss", []), 1):
        if run.tracker and number % 20 == 0:
            run.tracker.log({"train/round": number, "train/loss": loss})
    if "importance" in report:
        run.figure("importance", importance(report["importance"]))
    targets = evaluate.scene_targets(run, model, highres.observed(run, test))
    return evaluate.predict_and_score(
        run, model, targets, report | {"checkpoint": checkpoint.resolve(), "n_train": len(train)}
    )


def _fit_network(run: Run, network: "VelocityNetwork", dataset: Dataset) -> Path:
    from pytorch_lightning.loggers import WandbLogger

    from ksznet.models.nn.data import ShardData
    from ksznet.models.nn.training import fit

    hardware = run.hardware  # a wrong request shows before the mocks are made
    train, validation = [_shard(run, network, part) for part in dataset.train], _shard(run, network, dataset.validation)
    network.domain = Domain.of([read_json(folder / "volume.json") for folder in train], dataset.split)
    options = run.cfg.trainer
    data = ShardData(
        [folder / "shard.h5" for folder in train], [validation / "shard.h5"],
        options.batch_size, options.workers, run.cfg.seed,
    )  # fmt: skip
    logger = WandbLogger(experiment=run.tracker) if run.tracker else None
    best, _ = run.output(_BEST), run.output(_LAST)
    resume = run.folder.resumes  # on another node, the checkpoint of an overwritten run may still be there
    return fit(network, data, best.parent, hardware, options.max_epochs, options.patience, logger, resume)


def _calibrate_errors(checkpoint: Path, dataset: Dataset) -> None:
    from ksznet.models.nn.prediction import NetworkModel

    model = load_model(checkpoint)
    assert isinstance(model, NetworkModel)
    log.info("Calibrating the errors")
    model.calibrate_errors(dataset.validation.load().context, (part.load().context for part in dataset.surveys))
    save_checkpoint(checkpoint, model.network.to_checkpoint())


def _shard(run: Run, network: "VelocityNetwork", part: Part) -> Path:
    from ksznet.models.nn.data import shard_volume

    def make(folder: Path) -> None:
        volume = part.load().context
        log.info("Writing a shard of %d targets", len(volume))
        shard_volume(folder / "shard.h5", network, volume, run.rng("shard"))
        write_json(folder / "volume.json", summary(volume))

    return run.cache.entry(f"{network.name}-shard", [part.key, network.feature_settings], make)
