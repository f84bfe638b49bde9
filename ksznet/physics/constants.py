"""Physical constants (CODATA 2018 and IAU 2015), and the array type."""

import math
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

C_KMS = 299_792.458
T_CMB_UK = 2.7255e6
SIGMA_T_M2 = 6.6524587321e-29
PROTON_KG = 1.67262192369e-27
ELECTRON_KEV = 510.99895
MSUN_KG = 1.98840987e30
MPC_M = 3.0856775814913674e22
RHO_CRIT = 2.77536627e11  # today, in (Msun/h) / (Mpc/h)³
MU_E = 1.148  # proton masses of gas per free electron
ARCMIN = math.pi / 10_800  # radians
FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
