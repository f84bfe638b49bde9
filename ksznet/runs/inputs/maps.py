"""A user's maps, as the settings describe them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from ksznet.catalog import Cuts
from ksznet.config.maps import MapField, MapSettings
from ksznet.config.section import as_list
from ksznet.errors import InputError, blaming
from ksznet.io.mapfile import MapFile
from ksznet.io.maps import read_depth, read_map, read_mask, unit_remedy
from ksznet.physics.constants import Array
from ksznet.sky.brightness import check_brightness, check_same_unit
from ksznet.sky.geometry import Frame
from ksznet.sky.maps import SkyMap

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MapInputs:
    """The files of the `map` section. `given` tells whether the user set an option, or only a preset did."""

    options: MapSettings
    given: Callable[[str], bool]
    cuts: Cuts

    def sky(self) -> SkyMap:
        """The map of `map.path`, with its beam and all its masks."""
        options = self.options
        if options.path is None:
            raise InputError("give the CMB map with map.path=FILE")
        masks = self._mask_files()
        log.info("Reading %s", options.path)
        sky = read_map(self.file(options.path), options.beam_file or options.beam_arcmin, cuts=self.cuts)
        for path, field in masks:
            file = self._beside(sky, path, "mask", field, frame=options.mask_frame, ordering=options.mask_ordering)
            sky = sky.masked(read_mask(file, sky.geometry, cuts=self.cuts))
        if sky.good is not None and not sky.good.any():
            raise InputError("the masks leave no pixel; a mask holds 1 where the sky is kept, so check map.mask")
        if masks:  # what they hide may have hidden the CMB from the reader's check
            with blaming(options.path):
                check_brightness(sky, "its stated unit", f"correct its header, or {unit_remedy('map.')}")
        return sky

    def bands(self) -> tuple[SkyMap, Array | None, list[SkyMap]]:
        """The map, masked wherever its depth is zero or another band is missing; its depth; and the other bands."""
        paths = as_list(self.options.other_paths)
        beams = self.options.other_beams
        if beams and len(beams) != len(paths):
            raise InputError(f"map.other_beams lists {len(beams)} beams for {len(paths)} maps; give one for each")
        sky = self.sky()
        others = []
        for number, path in enumerate(paths):
            band = self.companion(path, sky, beams[number] if beams else None)
            if band.beam is None:
                raise InputError(f"{path}: its beam is not known; give map.other_beams=[FWHM in arcmin, or a file]")
            if band.good is not None:
                sky = sky.masked(band.good)
            others.append(band)
        depth = self._depth(sky)
        if depth is not None:
            sky = sky.masked(depth > 0)
        return sky, depth, others

    def companion(self, path: str, like: SkyMap, beam: float | str | None = None) -> SkyMap:
        """Another map on the pixels of `like`, which may be blank: a half map, or another frequency."""
        other = read_map(self.file(path), beam, cuts=self.cuts)
        with blaming(path):
            if not other.geometry.same_as(like.geometry):
                raise InputError("its pixels or frame differ from those of map.path; resample it to match")
            if len(like.values):
                check_same_unit(other, like, "state each file's own unit in its header (TUNIT or BUNIT)")
        return other

    def file(self, path: str) -> MapFile:
        """`path` with the section's options. Those of a preset give way to its header."""
        options = self.options
        return MapFile(
            path=path,
            field=options.field,
            frame=options.frame,
            ordering=options.ordering,
            unit=options.unit,
            yielding=frozenset(name for name in ("frame", "ordering", "unit") if not self.given(f"map.{name}")),
        )

    def _mask_files(self) -> list[tuple[str, MapField | None]]:
        """Each mask's path and field."""
        paths = as_list(self.options.mask)
        chosen = self.options.mask_field
        fields = (chosen if isinstance(chosen, list) else [chosen]) or [None]
        if len(fields) == 1:
            return [(path, fields[0]) for path in paths]
        if len(fields) != len(paths):
            raise InputError(f"map.mask_field lists {len(fields)} fields for {len(paths)} masks; give one for each")
        return list(zip(paths, fields, strict=True))

    def _depth(self, like: SkyMap) -> Array | None:
        """The inverse variance of `map.ivar`, on the pixels of `like`."""
        options = self.options
        if options.ivar is None:
            return None
        frame = options.ivar_frame or options.mask_frame
        file = self._beside(like, options.ivar, "ivar", options.ivar_field, frame=frame, ordering=options.ivar_ordering)
        return read_depth(file, like.geometry, self.cuts)

    def _beside(
        self, like: SkyMap, path: str, kind: str, field: MapField | None, frame: Frame | None, ordering: str | None
    ) -> MapFile:
        """A file of the `kind` "mask" or "ivar". If the map's frame and ordering were supplied, they serve here too."""
        own = {"frame": frame, "ordering": ordering}
        return MapFile(
            path=path,
            field=field,
            frame=frame or (like.geometry.frame if self.options.frame else None),
            ordering=ordering or self.options.ordering,
            option=f"map.{kind}_",
            yielding=frozenset(name for name, value in own.items() if value is None),
        )
