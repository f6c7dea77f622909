from .papers import Reproduction as Reproduction
from .papers import reproduce as reproduce
from .results import StudyResults as StudyResults
from .results import Summary as Summary
from .runner import load_results as load_results
from .runner import run_study as run_study
