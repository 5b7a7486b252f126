"""Everything that touches RecBole's insides."""

import recbole  # noqa: F401  (registration imports these modules, so it must run before any of them has begun)
