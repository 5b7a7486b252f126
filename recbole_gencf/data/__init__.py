"""Downloads and users' files, turned into RecBole's atomic files. Needs neither RecBole nor torch."""
