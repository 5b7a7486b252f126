# BuyAgain, a plain rule, takes the settings of Trending.yaml as they are.
