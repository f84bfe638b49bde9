"""A run that is stopped and resumed must end with the weights of one that was never stopped."""

import shutil
import signal
from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint

from ksznet.io.checkpoints import load_checkpoint, save_checkpoint
from ksznet.io.shards import write_shard
from ksznet.models.nn.callbacks import BestCheckpoint
from ksznet.models.nn.data import ShardData
from ksznet.models.nn.hardware import Hardware
from ksznet.models.nn.module import VelocityNetwork
from ksznet.models.nn.schedules import MONITOR
from ksznet.models.nn.training import fit

pytestmark = pytest.mark.filterwarnings("ignore:::(pytorch_lightning|lightning_fabric).*")
BATCHES = 6  # in an epoch


class Noisy(VelocityNetwork):
    """It draws from both kinds of random numbers: torch's for dropout, and numpy's for augmentation."""

    def __init__(self, learning_rate=0.05):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1))

    def forward(self, batch):
        return 300 * self.layers(batch["x"])[:, 0], None

    def augment(self, batch, rng):
        return batch | {"x": batch["x"] + rng.normal(0, 0.1)}


class Stop(Callback):
    """Calls `action` at one hook, the `count`-th time that it is reached."""

    def __init__(self, hook, count, action):
        self.left, self.action = count, action
        setattr(self, hook, self.tick)

    def tick(self, *_):
        self.left -= 1
        if self.left == 0:
            self.action()


class Rates(Callback):
    def __init__(self):
        self.rates = []

    def on_train_batch_start(self, trainer, *_):
        self.rates.append(trainer.optimizers[0].param_groups[0]["lr"])


def crash():
    raise MemoryError


ctrl_c = partial(signal.raise_signal, signal.SIGINT)
terminate = partial(signal.raise_signal, signal.SIGTERM)


@pytest.fixture
def train(tmp_path, rng):
    x = rng.normal(size=(8 * BATCHES, 2)).astype(np.float32)
    shard = tmp_path / "shard.h5"
    write_shard(shard, [{"x": x, "v_los": 300 * x[:, 0]}])

    def call(folder, *callbacks, scheduler=None, **arguments):
        torch.manual_seed(0)
        network = Noisy()
        network.make_scheduler = scheduler or network.make_scheduler
        last = tmp_path / folder / "last.ckpt"
        data = ShardData([shard], [shard], batch_size=8)
        options = {"max_epochs": 3} | arguments
        fit(network, data, last, Hardware(precision="32"), options, [*callbacks, BestCheckpoint()])
        return load_checkpoint(last) | {"best": network.state_dict()}

    return call


def assert_same_run(found, expected):
    assert found["global_step"] == expected["global_step"]
    for part in ("state_dict", "best"):
        torch.testing.assert_close(found[part], expected[part], rtol=0, atol=0, equal_nan=True)


PLATEAU = partial(torch.optim.lr_scheduler.ReduceLROnPlateau, mode="max", patience=0)
BY_EPOCH = partial(torch.optim.lr_scheduler.StepLR, step_size=1)


@pytest.mark.parametrize(
    ("hook", "count", "action", "saved_step", "options"),
    [
        ("on_train_batch_start", 2, ctrl_c, 2, {}),
        ("on_after_backward", 9, terminate, 9, {}),
        ("on_train_batch_end", 12, ctrl_c, 12, {}),
        ("on_validation_batch_end", 2, terminate, 6, {}),
        ("on_after_backward", 10, crash, 6, {}),
        ("on_validation_batch_end", 8, crash, 6, {}),
        ("on_after_backward", 7, ctrl_c, 3, {"accumulate_grad_batches": 4}),
        ("on_after_backward", 9, ctrl_c, 10, {"val_check_interval": 0.5}),
        ("on_after_backward", 8, ctrl_c, 8, {"val_check_interval": 5, "check_val_every_n_epoch": None}),
        ("on_after_backward", 6, ctrl_c, 6, {"limit_train_batches": 4}),
        ("on_after_backward", 8, ctrl_c, 8, {"max_steps": 15}),
        ("on_after_backward", 8, crash, 6, {"max_steps": 15}),
        ("on_after_backward", 14, crash, 12, {"scheduler": PLATEAU}),
        ("on_after_backward", 8, crash, 6, {"scheduler": BY_EPOCH}),
    ],
)
def test_a_resumed_run_equals_the_uninterrupted_one(train, tmp_path, hook, count, action, saved_step, options):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with pytest.raises(MemoryError if action is crash else KeyboardInterrupt):
        train("stopped", Stop(hook, count, action), **options)
    assert load_checkpoint(tmp_path / "stopped/last.ckpt")["global_step"] == saved_step
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert_same_run(train("stopped", **options), train("whole", **options))


def test_a_run_survives_being_stopped_at_every_step(train):
    for _ in range(3 * BATCHES):
        with pytest.raises(KeyboardInterrupt):
            train("stopped", Stop("on_after_backward", 1, ctrl_c))
    assert_same_run(train("stopped"), train("whole"))


def test_a_second_signal_stops_at_once(train, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train("stopped", Stop("on_after_backward", 8, lambda: (ctrl_c(), ctrl_c())))
    assert load_checkpoint(tmp_path / "stopped/last.ckpt")["global_step"] == BATCHES


def test_more_epochs_rejoin_the_longer_runs_schedule(train):
    longer, continued = Rates(), Rates()
    train("longer", longer, max_epochs=4)
    train("short", max_epochs=2)
    train("short", continued, max_epochs=4)
    assert continued.rates == longer.rates[2 * BATCHES :]
    assert continued.rates[0] == pytest.approx(0.05 / 2)


def test_an_early_stop_holds_until_more_epochs_are_asked_for(train):
    def never_better():
        return EarlyStopping(MONITOR, min_delta=1e6, patience=2)

    stopped = train("run", never_better(), max_epochs=5)
    assert stopped["global_step"] == 3 * BATCHES
    assert_same_run(train("run", never_better(), max_epochs=5), stopped)
    assert train("run", never_better(), max_epochs=9)["global_step"] == 5 * BATCHES


@pytest.mark.parametrize("stored_name", ["BestCheckpoint", "ModelCheckpoint"])  # the second is release 0.1's
def test_worse_epochs_never_replace_the_best_even_in_a_moved_folder(train, tmp_path, stored_name):
    class Spoil(Callback):
        def on_validation_start(self, trainer, network):
            network.layers[0].weight.data.neg_()

    first = train("run", max_epochs=2)
    shutil.move(tmp_path / "run", tmp_path / "moved")
    states = {key.replace("BestCheckpoint", stored_name): state for key, state in first["callbacks"].items()}
    save_checkpoint(tmp_path / "moved/last.ckpt", first | {"callbacks": states})
    second = train("moved", Spoil(), ModelCheckpoint(filename="periodic"), max_epochs=3)
    assert second["global_step"] == 3 * BATCHES
    torch.testing.assert_close(second["best"], first["best"], rtol=0, atol=0)
