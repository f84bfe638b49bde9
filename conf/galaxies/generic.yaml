path: null  # one file, or a list of samples such as [north.fits,south.fits]
randoms: null  # one file for each sample; or else
mask: null  # one HEALPix completeness map for each
mask_frame: null  # galactic or equatorial, if the header does not say
columns: {ra: null, dec: null, z: null, weight: null}
units: {ra: null, dec: null}
weight_factors: []  # each entry's columns are summed, less 1 for each after the first; the entries multiply
z_range: null
