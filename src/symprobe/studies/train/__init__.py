"""One agent on any finite task."""
