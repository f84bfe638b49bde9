# Every option of every command. A command reads only its own sections: see `ksznet COMMAND --help`.
defaults:
  - _self_
  - mock
  - cosmology: default
  - data: rsd
  - model: cnn3d
  - catalog: generic
  - galaxies: generic
  - map: generic
  - gas: beta
  - study: noise
  - experiment: null

seed: 0
out: null  # by default outputs/COMMAND-HASH, where HASH names the config and the inputs
overwrite: false
cache: ${oc.env:KSZNET_CACHE,'~/.cache/ksznet'}  # mocks and shards; safe to delete
device: auto  # cuda if there is one, else cpu
threads: null  # by default, every core
wandb:
  mode: auto  # online if you are logged in, else offline; or online, offline, disabled
  project: ksznet
  entity: null

checkpoint: null  # a file, or the name of a reference checkpoint
runs: null  # the folders that `ksznet compare` draws

trainer:
  boxes: 2  # mock boxes to train on
  views: 3  # lines of sight through each
  max_epochs: 4
  patience: 3  # epochs without a better validation residual before training stops
  batch_size: 32  # on each device
  workers: null  # threads that read ahead; by default 8 for a GPU, and 1 on a CPU
  precision: auto  # bf16 where the hardware has it, else 32
  devices: 1  # GPUs, or CPU processes, on each node
  nodes: 1
  rounds: 3600  # of boosting, for the trees

stack:
  probe: profile  # or apertures: compensated aperture photometry
  bins: null  # edges of the profile (0 to 10 θ500), or radii of the apertures (1′ to 6′)
  unit: null  # of the bins: theta500, arcmin or deg
  filter: auto  # multipoles between which a high-pass rises, or null; auto is [360, 720], but null for apertures
  weights: smooth  # or paper, uniform
  max_masked: 0.2  # the share of its disc that an object may lose to the mask
  bootstraps: 1000
  estimator: matched  # of f_gas; or profile, the paper's
  r_v: null  # for velocities that are not calibrated: their correlation with the true ones
  split: null  # a column to split the sample by
  split_edges: null  # by default, that column's thirds
  image: true  # draw the stack in two dimensions
  table: true  # write each object's measurements to objects.fits

pairwise:
  edges: null  # Mpc/h; by default Gong & Bean's 19 bins to 395 Mpc
  covariance: resampled  # the paper's, without cosmic variance; or jackknife
  regions: 100  # for the jackknife
  linear_from: 40.0  # Mpc/h; linear theory is fitted beyond this
  sigma_z: 0.01  # the width of the mean temperature that is taken out for the momentum
  tau: null  # a mean optical depth, which turns the momentum into a velocity
  tau_systematic: 0.18

nulls:
  random_positions: 1000  # 0 leaves a test out
  shuffles: 1000
  simulated_cmb: true
