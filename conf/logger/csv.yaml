# OUT/csv/version_N/metrics.csv, with a new N each time that the run is started.
csv:
  _target_: pytorch_lightning.loggers.CSVLogger
  name: csv
