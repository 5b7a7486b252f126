"""Users' events and public data sets, in memory and as RecBole's atomic files. Needs neither RecBole nor torch."""
