# Like DESI's luminous red galaxies, on an evolving light cone.
box: {redshift: 0.7}
cone: {enabled: true, clustering: 1.5, satellite_fraction: 0.12}
survey:
  area_deg2: 4000.0
  n_of_z: [[0.4, 5.0e-4], [0.8, 5.0e-4], [1.1, 5.0e-5]]
  cluster_z_range: [0.45, 1.0]
