"""Users' text, made safe to show."""


def printable(text: object) -> str:
    """`text` with control characters written out, so that it cannot steer a terminal."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in str(text)
    )
