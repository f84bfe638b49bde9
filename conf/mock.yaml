mock:
  layout: plain  # or surveys: `simulate` writes the layouts of Magneticum, WHL, BOSS and Planck
  box:
    size: 1000.0
    mesh: 256
    steps: 7
    redshift: 0.47
    min_halo_mass: 6.0e+12  # M200m
  galaxies:
    density: 3.0e-4
    width: 0.4
    satellite_ratio: 9.0
  min_m500: 3.16e+13  # of the clusters
  mass_scatter_dex: 0.17  # in the masses that a velocity model sees
  survey:
    footprint: null  # equatorial HEALPix completeness maps; by default a cap of area_deg2
    area_deg2: 9000.0
    n_of_z: [[0.18, 3.0e-4], [0.6, 3.0e-4], [0.68, 3.0e-5]]
    cluster_z_range: [0.25, 0.55]
    min_m500: 5.0e+13  # this gives about 30,000 clusters with a mean of 10¹⁴ Msun/h, like the paper's
    randoms: 5  # for each galaxy
  sky:
    nside: 2048
    f_gas: 0.09
    bands: [217]  # GHz; also 100, 143, 353
    cmb: true
    noise: 1.0  # times Planck's
    tsz: 1.0
    point_sources: 2000
    galactic_cut_deg: 20.0
    halves: true
  highres:
    gas: fiducial  # or rich
    area_deg2: 6700.0  # of the test sky
    training_area_deg2: 1500.0  # of the training sky, and of the validation sky
    pixel_arcmin: 0.5
    z_max: 1.0
    min_m500: 7.04e+12  # 10¹³ Msun
    tsz: 0.0  # 1 leaves the 143 GHz thermal SZ in the test sky that `evaluate` reads
