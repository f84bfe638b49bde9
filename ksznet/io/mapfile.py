"""Choosing one map of a file, and settling its pixels, frame and ordering between its header and the user."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from ksznet.catalog import Cuts
from ksznet.errors import InputError
from ksznet.io.stored_maps import StoredMap, open_maps
from ksznet.physics.constants import Array
from ksznet.sky.convert import from_healpix
from ksznet.sky.geometry import Frame, Geometry
from ksznet.sky.images import equatorial_frame, from_image

_CHOICES = {"ordering": "ring|nested", "frame": "|".join(get_args(Frame)), "unit": "K|mK|uK|y"}
_ORDERINGS = {"RING": "ring", "NEST": "nested", "NESTED": "nested"}
_COORDINATE_SYSTEMS = {  # the spellings of HEALPix's COORDSYS
    "galactic": r"G|GAL.*",
    "equatorial": r"C|Q|CEL.*|EQ.*|I|ICRS|FK5|J2000",
    "ecliptic": r"E|ECL.*",
    "fk4": r"FK4|B1950",
}
_TEMPERATURE_MASK = re.compile(r"I_.*|T|T_.*|TMASK|TEMPERATURE.*", re.IGNORECASE)  # beside those for polarisation


@dataclass(frozen=True)
class MapFile:
    """One map of a file, with what its header lacks. A value that contradicts the header is refused.

    Args:
        path: A FITS file with a HEALPix table or a CAR image, or a .npy or .npz file of HEALPix maps.
        field: The name of a column or an extension, or the map's number in the file, from 0. By default the first.
        frame: "equatorial", "galactic", "ecliptic" or "fk4".
        ordering: "ring" or "nested", for HEALPix.
        unit: "K", "mK", "uK", or "y" for the Compton parameter.
        option: What messages put before those names, such as "map.mask_".
        yielding: The names of the values that give way to the header, as a preset's do.
    """

    path: str | Path
    field: str | int | None = None
    frame: Frame | None = None
    ordering: str | None = None
    unit: str | None = None
    option: str = "map."
    yielding: frozenset[str] = frozenset()

    def read(
        self, like: Geometry | None = None, *, is_mask: bool = False, cuts: Cuts | None = None
    ) -> tuple[Geometry, Array, StoredMap]:
        """The geometry, the float32 values with NaN where one is missing, and what the file says about them.

        Args:
            like: A geometry whose frame a HEALPix map of the same nside has, if nothing states another.
            is_mask: Whether it is a mask. Of several masks, none is taken by default.
            cuts: A ledger, for the values of a preset that the header did not confirm.
        """
        with open_maps(self.path) as maps:
            stored = self.choose(maps, is_mask)
            if stored.is_image:
                geometry, image = from_image(stored.fetch(), image_wcs(stored.header))
                self.settle("frame", geometry.frame)
                return geometry, stored.values(image), stored

            values = stored.whole_sky()
            ordering = self.settle("ordering", stated_ordering(stored.header), cuts)
            file = self
            if self.frame is None and like and like.nside and like.n_pixels == len(values):
                file = replace(self, frame=like.frame, yielding=self.yielding | {"frame"})
            frame = file.settle("frame", stated_frame(stored.header), cuts)
            geometry, values = from_healpix(values, ordering, frame)
            return geometry, values, stored

    def choose(self, maps: list[StoredMap], is_mask: bool = False) -> StoredMap:
        """The map that `field` names, or the first if the others only go with it, as Q and U go with I."""
        if not maps:
            raise InputError(
                "it holds no HEALPix map (12 nside² values) and no image with sky coordinates; "
                "is it a catalogue, or truncated?"
            )
        if self.field is None:
            unrelated = len({stored.part for stored in maps}) > 1
            rival_masks = is_mask and len(maps) > 1 and not _TEMPERATURE_MASK.fullmatch(maps[0].name)
            if unrelated or rival_masks:
                kind = "masks" if is_mask else "maps"
                raise InputError(f"it holds several {kind} ({listing(maps)}); choose one with {self.option}field=")
            return maps[0]
        if isinstance(self.field, str):
            wanted = self.field.lower()
            named = [stored for stored in maps if stored.name.lower() == wanted]
            if len(named) > 1:
                raise InputError(f"several maps share that name ({listing(maps)}); give {self.option}field=NUMBER")
            chosen = named or [stored for stored in maps if stored.part.lower() == wanted]
        else:
            chosen = maps[self.field :] if self.field >= -len(maps) else []
        if not chosen:
            raise InputError(f"it has no field {self.field}, only {listing(maps)}; correct {self.option}field")
        return chosen[0]

    def settle(self, name: str, stated: Any, cuts: Cuts | None = None) -> Any:
        """The frame, ordering or unit that the header states or that is given. Nothing is guessed."""
        given = getattr(self, name)
        if stated and given and stated != given and name not in self.yielding:
            raise InputError(f"its header says {stated}, but {self.option}{name}={given}; drop {self.option}{name}")
        if not (stated or given):
            raise InputError(f"its header states no {name}; give {self.option}{name}={_CHOICES[name]}")
        if cuts is not None and not stated and name in self.yielding:
            what = {"unit": given, "frame": f"{given} coordinates", "ordering": f"{given} order"}[name]
            cuts.assume(Path(self.path).name, "pixels", what)
        return stated or given


def as_map_file(file: MapFile | str | Path, **given: Any) -> MapFile:
    """`file` with those keyword options that are not None. For a plain path, messages name the keywords."""
    options = {name: value for name, value in given.items() if value is not None}
    if isinstance(file, MapFile):
        return replace(file, **options)
    if not isinstance(file, str | Path):
        raise InputError(f"a path is needed, not a {type(file).__name__}; as_sky_map converts a map in memory")
    return MapFile(file, option="", **options)


def listing(maps: list[StoredMap]) -> str:
    """The numbers and names that a `field` option takes, as in '0 I_STOKES, 1 Q_STOKES'."""
    several_parts = len({stored.part for stored in maps}) > 1
    entries = []
    for number, stored in enumerate(maps):
        place = f" in {stored.part}" if several_parts and stored.part != stored.name else ""
        entries.append(f"{number} {stored.name}".strip() + place)
    return ", ".join(entries)


def stated_ordering(header: Mapping[str, Any]) -> str | None:
    """The ordering in a HEALPix header, if it has one."""
    return _ORDERINGS.get(str(header.get("ORDERING", "")).strip().upper())


def stated_frame(header: Mapping[str, Any]) -> str | None:
    """The frame in a HEALPix header, if it has one."""
    text = str(header.get("COORDSYS", "")).strip().upper()
    frame = next((name for name, pattern in _COORDINATE_SYSTEMS.items() if re.fullmatch(pattern, text)), None)
    system = str(header.get("RADESYS", header.get("RADECSYS", ""))).strip().upper()
    if frame == "equatorial" or (frame is None and system):
        equinox = header.get("EQUINOX")
        return equatorial_frame(system, float(str(equinox).lstrip("BJ")) if equinox else None)
    return frame


def image_wcs(header: Mapping[str, Any]) -> Any:
    """The `astropy.wcs.WCS` of an image's first two axes."""
    from astropy.wcs import WCS  # slow to load, and HEALPix needs none

    try:
        return WCS(header, naxis=2)
    except ValueError as error:
        cause = str(error).strip().splitlines()[-1].rstrip(".")
        raise InputError(f"the coordinates in its header are not supported ({cause}); correct them") from None
