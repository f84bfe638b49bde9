"""What the manual says can be typed."""

import gzip
import json
import re
import shlex
from inspect import isfunction, signature
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import ksznet
from ksznet.commands.inspect import inspect
from ksznet.config.compose import settings_of
from ksznet.config.reference import reference
from ksznet.config.request import Request
from ksznet.config.sweeps import sweep_jobs
from ksznet.io.maps import write_map

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "checkpoints/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def cells(kind):
    notebook = json.loads((ROOT / "docs/tutorial.ipynb").read_text())
    return ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == kind]


def commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["ksznet"]:
            yield words[1:]


# Commands with --config-dir need the reader's own files, so the tests of those recipes run them.
PLAIN = [words for page in PAGES for words in commands(page) if words[0] != "inspect" and "--config-dir" not in words]


@pytest.mark.parametrize("words", PLAIN, ids=" ".join)
def test_every_command_has_valid_options(words):
    request = Request.parse(words[0], words[1:])
    request = sweep_jobs(request, Path("sweep"))[0].request if request.multirun else request
    assert settings_of(request).seed >= 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_page_of_options_is_current():
    assert (ROOT / "docs/options.md").read_text() == reference(), "run `make options`"


def test_the_recipe_for_a_config_folder(run):
    page = ROOT / "docs/configuration.md"
    for text in blocks(page, "yaml"):
        (path := Path(re.search(r"# (my/\S+)", text)[1])).parent.mkdir(parents=True)
        path.write_text(text)
    (words,) = (words for words in commands(page) if "--config-dir" in words)
    settings = settings_of(Request.parse(words[0], words[1:]))
    assert settings.nulls.shuffles == 5000 and settings.catalog.columns["m500"] == "MSZ"


@pytest.mark.parametrize("name", ksznet.__all__)
def test_every_exported_name_is_explained(name):
    """A function or a class that takes arguments lists them, and the page on the API names it."""
    exported = getattr(ksznet, name)
    assert f"`{name}" in (ROOT / "docs/python.md").read_text()
    if callable(exported) and not (isinstance(exported, type) and issubclass(exported, Exception)):
        text = (exported.__doc__ or "") + (getattr(exported, "__init__", None).__doc__ or "")
        assert "Args:" in text or "Attributes:" in text or not signature(exported).parameters


@pytest.mark.parametrize("name", ksznet.__all__)
def test_a_notebook_can_show_every_signature(name):
    exported = getattr(ksznet, name)
    members = [exported, *vars(exported).values()] if isinstance(exported, type) else [exported]
    for function in filter(isfunction, members):
        assert str(signature(function)).startswith("(")


def test_the_python_example():
    names = {}
    exec(blocks(ROOT / "docs/python.md", "python")[0], names)
    assert names["fit"].f_gas == pytest.approx(0.09, rel=0.2) and names["fit"].snr > 5


def test_the_tutorial(run):
    """It runs on a smaller patch, and its twin has one view."""
    matplotlib.use("agg")
    code = "\n".join(cells("code"))
    for written, smoke in {"area_deg2=150": "area_deg2=50", "views=2": "views=1", "plt.show()": "plt.close()"}.items():
        assert written in code
        code = code.replace(written, smoke)
    names = {}
    exec(code, names)
    posterior, truth = names["posterior"], names["truth"]["f_gas"]
    assert names["result"].snr > 4 and abs(posterior.f_gas - truth) < 3 * posterior.f_gas_err < 1.5 * truth
    assert names["receding"][12, 12] < names["approaching"][12, 12]


def test_every_check_is_in_the_index():
    from validation.__main__ import CHECKS

    listed = re.findall(r"^\| `(\w+)` ", (ROOT / "docs/validation.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(CHECKS)


def test_from_downloads_to_f_gas(run, small_cnn):
    for name, ra, dec in (("n", 190, 30), ("s", 200, 55)):
        write_map(Path(f"{name}.fits"), ksznet.healpix(128), {"T": ksznet.cap(400, ra, dec)})
    mock = [
        "mock.layout=surveys",
        "mock.survey.footprint=[n.fits,s.fits]",
        "mock.sky.bands=[217,143]",
        "mock.sky.f_gas=1",
    ]
    files = run("simulate", "experiment=smoke", *mock)["files"]
    for cap, galaxies, randoms in zip(("North", "South"), files["galaxies"], files["randoms"], strict=True):
        for kind, path in (("galaxy", galaxies), ("random0", randoms)):
            Path(f"{kind}_DR12v5_CMASSLOWZTOT_{cap}.fits.gz").write_bytes(gzip.compress(Path(path).read_bytes(), 1))
    planck = ["217_2048_R3.01_full", "143_2048_R3.01_full", *(f"217_2048_R3.01_halfmission-{n}" for n in (1, 2))]
    links = dict(zip((f"HFI_SkyMap_{name}.fits" for name in planck), files["maps"] + files["halves"], strict=True))
    links |= {"whl_table3.tsv": files["whl"], "COM_Mask_CMB-common-Mask-Int_2048_R3.00.fits": files["mask"]}
    for name, path in links.items():
        Path(name).symlink_to(path)
    fields = {f"M{i}": np.full(12 * 64**2, i == 4) for i in range(5)}
    write_map(Path("COM_CompMap_Compton-SZMap-masks_2048_R2.01.fits"), ksznet.healpix(64, "galactic"), fields)

    inspecting, *runs = commands(ROOT / "docs/downloads.md")
    assert "z ← zsp" in inspect(inspecting[1], inspecting[2:])
    brief = {"train": [*small_cnn, "trainer.max_epochs=1", "trainer.limit_train_batches=5"]}
    *_, stack = (run(*words, "experiment=smoke", *brief.get(words[0], [])) for words in runs)
    assert abs(stack["f_gas"] - 1) < 3 * stack["f_gas_err"] < 2 and len(stack["nulls"]) == 5
