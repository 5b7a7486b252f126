# Trending, a plain rule: the items with the most recent events.

half_life: 0.01         # an event counts half after this share of the time that the training rows span
