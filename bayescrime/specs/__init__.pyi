from .running import run as run
from .schema import Spec as Spec
from .schema import read_spec as read_spec
