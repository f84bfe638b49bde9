path: null  # a HEALPix table or a CAR image, in FITS
field: null  # a HEALPix column's name or index; by default the first
# These supply what the header lacks.
unit: null  # K, mK or uK
frame: null  # galactic or equatorial
ordering: null  # ring or nested
beam_arcmin: null  # FWHM
beam_file: null  # b_ℓ; it takes the place of beam_arcmin
mask: null  # one file or a list; 1 keeps a pixel
mask_field: null  # one for all, or one for each
mask_frame: null  # if the header does not say, map.frame, or the map's own at the same nside
mask_ordering: null
ivar: null  # an inverse-variance map, for the weights; 0 is masked
halves: null  # two half maps, for the noise null test
other_paths: null  # more frequencies on the same pixels, for the matched filter
other_beams: []  # their FWHMs or beam files
