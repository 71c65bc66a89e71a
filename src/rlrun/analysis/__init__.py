"""From run folders and baseline files to statistics, figures and reports."""
