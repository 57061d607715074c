from .fit import SEPPFit as SEPPFit
from .model import LatentSEPP as LatentSEPP
from .simulation import Simulation as Simulation
from .simulation import simulate as simulate
