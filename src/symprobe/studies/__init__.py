"""One recipe per experiment: the jobs to run, and how to analyse them."""
