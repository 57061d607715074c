from .bogota import BogotaStudy as BogotaStudy
from .bogota import bogota_study as bogota_study
from .monthly import MonthlyStudy as MonthlyStudy
from .monthly import sweep_grids as sweep_grids
from .nsw import NSWStudy as NSWStudy
from .nsw import nsw_study as nsw_study
from .routines import routine_study as routine_study
from .yearly import FeatureStudy as FeatureStudy
