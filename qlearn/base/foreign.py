"""Other libraries' objects, recognised without importing those libraries."""


def is_a(value: object, *classes: str) -> bool:
    """`isinstance`, by the names of the classes."""
    return any(kind.__name__ in classes for kind in type(value).__mro__)
