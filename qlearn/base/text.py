"""Users' text, made safe to show."""


def arm_label(name: object) -> str:
    """An arm's own name, or "arm 3" for one that is known by its place."""
    return printable(name) if isinstance(name, str) else f"arm {name}"


def printable(text: object) -> str:
    """`text` with control characters written out, so that it cannot steer a terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in str(text)
    )
