"""What each kind of source adds to a report. `pages.probe` lists them by their stored names."""
