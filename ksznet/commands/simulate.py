"""`ksznet simulate`: the mock "test" universe as files."""

from typing import Any

from ksznet.config.jobs import SimulateJob
from ksznet.mocks.files import MockWriter
from ksznet.runs.inputs.mocks import mock_of
from ksznet.runs.inputs.skies import sky_maps
from ksznet.runs.session import Run


def main(run: Run[SimulateJob]) -> dict[str, Any]:
    """Write the box, the survey and the sky."""
    settings = run.settings
    like_surveys = settings.mock.layout == "surveys"
    writer = MockWriter(mock_of(settings), sky_maps(settings), run.output, like_surveys)
    simulation = writer.write(randoms_per_galaxy=settings.mock.survey.randoms)
    return run.finish(simulation.summary, simulation)
