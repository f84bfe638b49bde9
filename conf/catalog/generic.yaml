path: null
# A column's name, if it is not the usual one. Alternatives are separated by |.
columns: {ra: null, dec: null, z: null, m500: null, v_los: null, v_los_err: null, v_true: null, weight: null, temperature: null}
# Such as deg, rad, km/s, '1e14 Msun' or 'log10(Msun/h)'. By default the file's, or else the conventions'.
units: {ra: null, dec: null, m500: null, v_los: null, v_los_err: null, v_true: null, temperature: null}
h: null  # the h that masses in Msun assume; by default the cosmology's
mass_definition: 500c  # or 200c, 200m: what the m500 column really holds
z_range: null
min_mass: null  # M500
fallback_z: null  # a column that stands in where z is missing, such as a photometric redshift
richness: null  # [column, a, b]: without a mass column, log10(M500 / Msun) = a log10(column) + b
flags: {}  # column: the value that drops a row
