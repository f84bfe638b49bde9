# ACT DR5 or DR6 at 150 GHz. map.beam_file gives the measured beam.
unit: uK
beam_arcmin: 1.4
