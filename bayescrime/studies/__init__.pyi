from .bogota import BogotaStudy as BogotaStudy
from .bogota import bogota_study as bogota_study
