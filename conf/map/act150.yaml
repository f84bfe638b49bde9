# ACT DR5 or DR6 at 150 GHz. Give its measured beam as map.beam_file: at the scales of clusters it passes 11% less than
# a Gaussian of the same width, so none stands in for it.
unit: uK
