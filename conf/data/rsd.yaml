# A periodic box in redshift space. Without data.path, the built-in mock.
kind: box
