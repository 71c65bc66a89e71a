"""From the command line to checked settings. The only place where Hydra is used."""
