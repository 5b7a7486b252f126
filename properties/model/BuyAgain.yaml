# BuyAgain, a plain rule: the user's own items by how often they took them, and then the trending ones.

half_life: 0.01         # of the trend, as a share of the time that the training rows span
