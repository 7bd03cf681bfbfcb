"""Keep users' text from acting on a terminal."""


def printable(text: str) -> str:
    """The text with every control character but the line break spelled out, as in \\x1b."""
    return "".join(
        character
        if character.isprintable() or character == "\n"
        else character.encode("unicode_escape").decode()
        for character in text
    )
