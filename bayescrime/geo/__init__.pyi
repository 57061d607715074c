from .areas import as_areas as as_areas
from .areas import locate as locate
from .counting import count_incidents as count_incidents
from .grid import Grid as Grid
from .placing import place_incidents as place_incidents
