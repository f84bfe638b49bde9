"""The commands, and the sections of the config that each one reads."""

from typing import NamedTuple

COMMON = ("seed", "out", "overwrite", "cache", "device", "threads", "wandb", "cosmology")


class Command(NamedTuple):
    purpose: str
    sections: tuple[str, ...]


COMMANDS = {
    "demo": Command(
        "simulate, train, predict, stack and compare with the truth",
        ("mock", "model", "data", "trainer", "stack", "gas", "nulls"),
    ),
    "simulate": Command("write a mock box, survey and sky", ("mock", "gas")),
    "train": Command("train a velocity model", ("model", "data", "trainer", "galaxies", "catalog", "map", "mock")),
    "evaluate": Command(
        "predict velocities, and score them where the truth is known",
        ("checkpoint", "model", "data", "catalog", "galaxies", "map", "trainer", "mock"),
    ),
    "stack": Command(
        "stack a velocity catalogue on a CMB map: the detection, its null tests and f_gas",
        ("catalog", "map", "stack", "gas", "nulls", "mock"),
    ),
    "pairwise": Command("measure the pairwise velocity or momentum of a catalogue", ("catalog", "pairwise", "mock")),
    "study": Command(
        "run one of Gong & Bean's tests on the mock",
        ("study", "checkpoint", "model", "data", "trainer", "pairwise", "catalog", "map", "mock"),
    ),
    "compare": Command("draw several finished stacks on one plot", ("runs",)),
}
