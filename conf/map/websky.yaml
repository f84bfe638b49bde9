# A simulation's kSZ map (Websky, Flender): µK, no beam, and the catalogue's own directions.
unit: uK
frame: equatorial
beam_arcmin: 0.0
