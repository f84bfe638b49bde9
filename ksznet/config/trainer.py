"""The options of `trainer`, and of the groups `logger`, `callbacks`, `optimizer` and `scheduler`."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from ksznet.config.models import is_network
from ksznet.config.section import Section

Batches = NonNegativeInt | Annotated[float, Field(ge=0, le=1)] | None
FINE_TUNING_RATE = 3e-4  # well below the peak of a first training, which would undo what the weights have learned


class LightningArguments(Section):
    """Arguments that go to Lightning's Trainer as they are. A null leaves the default."""

    fast_dev_run: bool | NonNegativeInt | None = None
    """Train on one batch, or on this many, with no logger and no last.ckpt."""
    min_epochs: NonNegativeInt | None = None
    """The epochs before early stopping may act."""
    max_steps: PositiveInt | Literal[-1] | None = None
    """Stop after this many steps, if that comes before max_epochs."""
    min_steps: NonNegativeInt | None = None
    """The steps before early stopping may act."""
    max_time: str | dict[Literal["days", "hours", "minutes", "seconds"], NonNegativeFloat] | None = None
    """Stop after DD:HH:MM:SS."""
    limit_train_batches: Batches = None
    """The batches of an epoch, or their share."""
    limit_val_batches: Batches = None
    """The same for each validation. The final calibration still uses all."""
    limit_test_batches: Batches = None
    """The same for Trainer.test, which no command calls."""
    limit_predict_batches: Batches = None
    """The same for Trainer.predict, which no command calls."""
    overfit_batches: Batches = None
    """Train on the same few batches in every epoch."""
    val_check_interval: Batches | str = None
    """Validate after this many batches, this share of an epoch, or DD:HH:MM:SS."""
    check_val_every_n_epoch: PositiveInt | None = 1
    """Validate in every n-th epoch; null counts val_check_interval across epochs."""
    num_sanity_val_steps: Annotated[int, Field(ge=-1)] | None = None
    """Validation batches to try before training; by default none."""
    log_every_n_steps: NonNegativeInt | None = None
    """The steps between logs of the loss and the learning rate; by default 50. An epoch's last is always logged."""
    accumulate_grad_batches: PositiveInt | None = None
    """The batches whose gradients make one step."""
    gradient_clip_val: NonNegativeFloat | None = None
    """Clip the gradients at this size."""
    gradient_clip_algorithm: Literal["norm", "value"] | None = None
    """What that size applies to."""
    deterministic: bool | Literal["warn"] | None = None
    """Use only algorithms that repeat exactly on a GPU."""
    benchmark: bool | None = None
    """Let cuDNN time its algorithms."""
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    """Report where the time goes."""
    detect_anomaly: bool | None = None
    """Stop at the first gradient that is not finite."""
    enable_checkpointing: bool | None = None
    """false saves only the final weights, so the run cannot be resumed."""
    enable_progress_bar: bool | None = None
    """Show the bar."""
    enable_model_summary: bool | None = None
    """Print the network's layers."""
    enable_autolog_hparams: bool | None = None
    """Send the network's arguments to the loggers."""
    logger: bool | None = None
    """false logs no training curves. Choose the loggers with logger=."""
    barebones: bool | None = None
    """Turn off all that could slow the training."""
    inference_mode: bool | None = None
    """Lightning's switch for loops other than training."""
    use_distributed_sampler: bool | None = None
    """It has no effect: the loader shares the batches out itself."""
    sync_batchnorm: bool | None = None
    """Share batch-norm statistics between GPUs."""
    reload_dataloaders_every_n_epochs: NonNegativeInt | None = None
    """Open the shards again this often."""
    default_root_dir: str | None = None
    """Where Lightning writes by default; the run's folder."""


# Arguments of Lightning's Trainer that are no fields here.
_RENAMED = {"num_nodes": "nodes"}
_REFUSED = ("callbacks", "plugins")
LIGHTNING_NAMES = (*_RENAMED, *_REFUSED)


class TrainerSettings(LightningArguments):
    """Training and prediction."""

    boxes: PositiveInt = 2
    """The mock boxes to train on."""
    views: PositiveInt = 3
    """The lines of sight through each."""
    validation_targets: PositiveInt | None = None
    """Validate and calibrate on this many targets at most; by default on all."""
    max_epochs: PositiveInt = 4
    """The passes over the training data. Raise it to continue a run."""
    patience: PositiveInt = 3
    """The validations without a better residual before training stops."""
    batch_size: PositiveInt | None = None
    """The targets in each device's batch; by default 512 for the flow network, and 32 for the CNN, or more on a GPU."""
    workers: NonNegativeInt | None = None
    """The threads that read ahead; by default 8 for a GPU, and 1 on a CPU."""
    precision: Literal["auto", "bf16", "bf16-mixed", 16, "16-mixed", 32, "32-true"] = "auto"
    """auto is bf16 where the hardware has it. Weights and predictions are always float32."""
    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    """Where a network runs; auto follows device."""
    strategy: Literal["auto", "ddp", "ddp_spawn", "ddp_find_unused_parameters_true"] = "auto"
    """Several devices always share the work by DDP. The last choice allows parameters that a step leaves unused."""
    devices: PositiveInt = 1
    """The GPUs, or CPU processes, on each node."""
    nodes: PositiveInt = 1
    """The nodes. Lightning's name, num_nodes, works too."""
    rounds: PositiveInt = 3600
    """The rounds of boosting, for the trees."""

    @model_validator(mode="before")
    @classmethod
    def _translate_lightning(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        if any(name in options for name in _REFUSED):
            raise ValueError("takes no callbacks or plugins; choose callbacks with callbacks=")
        return {_RENAMED.get(name, name): value for name, value in options.items()}

    @property
    def processes(self) -> int:
        """One for each device."""
        return self.devices * self.nodes

    @property
    def lightning_arguments(self) -> dict[str, Any]:
        """The Trainer's arguments, apart from those of the hardware."""
        arguments = self.model_dump(include=set(LightningArguments.model_fields), exclude_defaults=True)
        if arguments.get("logger"):  # the group says which
            del arguments["logger"]
        return arguments | {"max_epochs": self.max_epochs}


def _check_target(component: dict) -> dict:
    if not isinstance(component.get("_target_"), str):
        raise ValueError("names no class; choose a preset that has it (--help lists them), or give it a _target_")
    return component


Component = Annotated[dict, AfterValidator(_check_target)]  # a class in `_target_`, and its arguments


# The groups' default presets, for a config that does not start from ksznet's.
_LOGGER: dict[str, Any] = {"wandb": {"_target_": "pytorch_lightning.loggers.WandbLogger"}}
_CALLBACKS: dict[str, Any] = {
    "early_stopping": {"_target_": "ksznet.models.nn.callbacks.EarlyStop"},
    "model_checkpoint": {"_target_": "ksznet.models.nn.callbacks.BestCheckpoint"},
    "progress_bar": {"_target_": "ksznet.models.nn.callbacks.ProgressBar"},
}
_SCHEDULER = {"_target_": "ksznet.models.nn.schedules.linear", "warm_up": 0.03}


class TrainingSections(Section):
    """The sections that only the commands which train a network have."""

    logger: dict[str, Component | None] = Field(default=_LOGGER)
    """The loggers, each with its _target_ and its arguments."""
    callbacks: dict[str, Component | None] = Field(default=_CALLBACKS)
    """The callbacks, likewise; null drops one."""
    optimizer: dict[str, Any] = Field(default_factory=dict)
    """An optimiser's _target_ and arguments; by default the network's own. lr defaults to model.learning_rate."""
    scheduler: dict[str, Any] = Field(default=_SCHEDULER)
    """A scheduler's _target_ and arguments; by default a warm-up and then a straight fall to zero."""

    @field_validator("optimizer", "scheduler")
    @classmethod
    def _name_a_class(cls, component: dict[str, Any]) -> dict[str, Any]:
        return component and _check_target(component)

    @field_validator("logger")
    @classmethod
    def _leave_wandb_to_the_run(cls, loggers: dict[str, Any]) -> dict[str, Any]:
        """The run starts W&B. An argument such as `offline` would be ignored, and the run would go online."""
        if len(loggers.get("wandb") or ()) > 1:
            raise ValueError(
                "wandb takes no arguments here; set wandb.mode, wandb.project, wandb.entity or wandb.group"
            )
        return loggers

    @model_validator(mode="before")
    @classmethod
    def _fill_dependent_defaults(cls, config: dict[str, Any]) -> dict[str, Any]:
        """A null group is empty, without its logger W&B stays off, and from a checkpoint the learning rate is lower."""
        config = config | {group: {} for group in ("logger", "callbacks") if config.get(group, {}) is None}
        loggers = config.get("logger", _LOGGER)
        wandb = config.get("wandb", {})
        if isinstance(loggers, dict) and isinstance(wandb, dict) and not loggers.get("wandb"):
            config["wandb"] = {"mode": "disabled"} | wandb
        model = config.get("model", {"name": "cnn3d"})
        if config.get("checkpoint") and is_network(model):
            config["model"] = {"learning_rate": FINE_TUNING_RATE} | model
        return config
