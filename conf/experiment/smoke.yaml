# @package _global_
# Any command in under a minute. The numbers that come out mean little.
mock:
  box: {size: 400.0, mesh: 96}
  survey:
    area_deg2: 900.0
    n_of_z: [[0.12, 3.0e-4], [0.36, 3.0e-4]]
    cluster_z_range: [0.15, 0.33]
  sky: {nside: 512, point_sources: 200}
data: {boxes: 1, views: 1}
trainer: {max_epochs: 2}
stack: {bootstraps: 200}
nulls: {random_positions: 100, shuffles: 100}
