# BOSS DR12, for any mix of LOWZ, CMASS and CMASSLOWZTOT files. Each file has its own footprint and n(z).
weight_factors: [[WEIGHT_SYSTOT], [WEIGHT_CP, WEIGHT_NOZ]]
z_range: [0.15, 0.7]
