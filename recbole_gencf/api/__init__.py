"""The public calls. Each imports what it needs when it runs, so that importing the package stays quick."""

from recbole_gencf.api.many_runs import compare, tune
from recbole_gencf.api.one_model import evaluate, export, fit, load, register

__all__ = ["compare", "evaluate", "export", "fit", "load", "register", "tune"]
