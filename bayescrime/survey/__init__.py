"""What share of crime reaches the police in each district, and how well that is known."""

from bayescrime.survey.reporting import Reporting

__all__ = ["Reporting"]
