# @package _global_
# Any command in under a minute. The numbers that come out mean little.
mock:
  box: {size: 400.0, mesh: 96}
  survey:
    area_deg2: 900.0
    min_m500: 3.16e+13
    n_of_z: [[0.12, 3.0e-4], [0.36, 3.0e-4]]
    cluster_z_range: [0.15, 0.33]
  sky: {nside: 512, point_sources: 200}
  highres: {area_deg2: 200.0, training_area_deg2: 60.0}
trainer: {boxes: 1, views: 1, max_epochs: 2, rounds: 200}
twin: {views: 1}
stack: {bootstraps: 200}
nulls: {random_positions: 100, shuffles: 100}
