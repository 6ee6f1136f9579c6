"""The functions behind `symprobe.probe`, `symprobe.reduce` and the commands."""
