"""Generative recommenders for RecBole. Importing this package registers the models; it loads nothing heavy itself."""

import wrapt

from recbole_gencf.api import compare, evaluate, export, fit, load, register, tune
from recbole_gencf.errors import UserError
from recbole_gencf.settings.shipped import preset
from recbole_gencf.version import __version__

__all__ = ["UserError", "__version__", "compare", "evaluate", "export", "fit", "load", "preset", "register", "tune"]


def _join_recbole(_: object) -> None:
    from recbole_gencf.host.registry import install

    install()


wrapt.register_post_import_hook(_join_recbole, "recbole")  # runs at once if RecBole is already loaded
