# A simulation of the Simons Observatory at 145 GHz, with its nominal beam. A real map needs map.beam_file.
unit: uK
beam_arcmin: 1.4
