"""Optional parts of a probe's report. Each module has a function `part(outcome)`."""
