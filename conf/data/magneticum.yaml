# Magneticum Box0, snapshot 025: data.path=galaxies.txt.gz data.clusters=cluster.txt.gz
kind: box
box: 2688.0
redshift: 0.47
min_mass: 3.16e+13
min_tracer_mass: 1.0e+10
columns: {mass: m500c|m}
