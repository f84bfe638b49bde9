# Like DESI's bright galaxies, a flux-limited sample, on an evolving light cone.
box: {redshift: 0.2}
cone: {enabled: true, satellite_fraction: 0.25}
survey:
  area_deg2: 4000.0
  n_of_z: [[0.1, 1.0e-2], [0.2, 8.0e-3], [0.3, 2.5e-3], [0.4, 4.0e-4]]
  cluster_z_range: [0.12, 0.38]
