"""Run folders and other codebases' files, read as data and nothing else."""
