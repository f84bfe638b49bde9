"""A user's maps, as the settings describe them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ksznet.catalog import Cuts
from ksznet.config.maps import MapSettings
from ksznet.config.section import as_list
from ksznet.errors import InputError
from ksznet.io.beams import read_beam
from ksznet.io.maps import MapFile, read_map, read_mask
from ksznet.physics.constants import Array
from ksznet.sky.geometry import Frame
from ksznet.sky.maps import Beam, SkyMap, resample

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
        log.info("Reading %s", options.path)
        result = read_map(self._file(options.path), _beam(options.beam_file or options.beam_arcmin))
        masks, fields = as_list(options.mask), as_list(options.mask_field)
        if len(fields) > 1 and len(fields) != len(masks):
            raise InputError(f"map.mask_field lists {len(fields)} fields for {len(masks)} masks; give one for each")
        for path, field in zip(masks, fields * len(masks) or [None] * len(masks), strict=False):
            file = self._beside(result, path, field, options.mask_frame, options.mask_ordering)
            result = result.masked(read_mask(file, result.geometry))
        if result.good is not None and not result.good.any():
            raise InputError("the masks leave no pixel; a mask holds 1 where the sky is kept, so check map.mask")
        return result

    def bands(self) -> tuple[SkyMap, Array | None, list[SkyMap]]:
        """The map, masked wherever its depth is zero or another band is missing; its depth; and the other bands."""
        first = self.sky()
        paths = as_list(self.options.other_paths)
        beams: list[Any] = self.options.other_beams
        if beams and len(beams) != len(paths):
            raise InputError(f"map.other_beams lists {len(beams)} beams for {len(paths)} maps; give one for each")
        pairs = zip(paths, beams or [None] * len(paths), strict=True)
        others = [self.companion(path, first, beam) for path, beam in pairs]
        for path, band in zip(paths, others, strict=True):
            if band.beam is None:
                raise InputError(f"{path}: its beam is not known; give map.other_beams=[FWHM in arcmin, or a file]")
            first = first if band.good is None else first.masked(band.good)
        depth = self._depth(first)
        return first if depth is None else first.masked(depth > 0), depth, others

    def companion(self, path: str, like: SkyMap, beam: float | str | None = None) -> SkyMap:
        """Another map on the pixels of `like`: a half map, or another frequency."""
        other = read_map(self._file(path), _beam(beam))
        if not other.geometry.same_as(like.geometry):
            raise InputError(f"{path}: its pixels or frame differ from those of map.path; resample it to match")
        return other

    def _depth(self, like: SkyMap) -> Array | None:
        """The inverse variance of `map.ivar`, on the pixels of `like`."""
        if self.options.ivar is None:
            return None
        geometry, values, _ = self._beside(like, self.options.ivar, 0, self.options.mask_frame).read(like.geometry)
        return resample(np.nan_to_num(values), geometry, like.geometry)

    def _beside(self, like: SkyMap, path: str, field: Any, frame: Frame | None, ordering: str | None = None) -> MapFile:
        """A mask or a depth map. If the map's frame and ordering had to be supplied, they serve here too."""
        options = self.options
        yielding = frozenset(name for name, given in (("frame", frame), ("ordering", ordering)) if not given)
        frame = frame or (like.geometry.frame if options.frame else None)
        return MapFile(path, field, frame, ordering or options.ordering, option="map.mask_", yielding=yielding)

    def _file(self, path: str) -> MapFile:
        options = self.options
        presets = frozenset(name for name in ("frame", "ordering", "unit") if not self.given(f"map.{name}"))
        return MapFile(path, options.field, options.frame, options.ordering, options.unit, yielding=presets)


def _beam(given: float | str | None) -> Beam | None:
    return None if given is None else read_beam(given) if isinstance(given, str) else Beam(float(given))
