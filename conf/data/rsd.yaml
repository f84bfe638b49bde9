# A periodic box in redshift space. Without a path, the built-in mock.
kind: box
redshift_space: true
path: null  # the tracers: x y z vx vy vz, and optionally mass
clusters: null  # the targets; by default the tracers above min_mass
box: null  # its side in Mpc/h
redshift: null
min_mass: null  # of the targets
min_tracer_mass: null
velocity_factor: 1.0  # to peculiar velocities, such as √a for Gadget's
buffer: null  # Mpc/h between the training, validation and test regions; by default half a cube
columns: {x: null, y: null, z: null, vx: null, vy: null, vz: null, mass: null}
units: {x: null, y: null, z: null, vx: null, vy: null, vz: null, mass: null}
