"""pkft-run, pkft-restore and pkft-ctl, with real programs."""
