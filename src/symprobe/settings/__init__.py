"""Every setting as a frozen dataclass. Nothing heavy is imported, so --help is instant."""
