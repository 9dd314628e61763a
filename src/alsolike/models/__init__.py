"""Models score items for histories. They never apply rules, map ids or open files."""
