"""Names Unicode spaces and format characters, which text copied from a web page often contains."""

import unicodedata


def is_invisible(character: str) -> bool:
    """Return whether it is a Unicode separator or format character, other than the ASCII space."""
    return character != " " and unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cf")


def describe_character(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character)}"


def reveal_invisible(text: str) -> str:
    """Return `text` with each invisible character spelt out, as in `Front<U+00A0 NO-BREAK SPACE>door`."""
    return "".join(
        f"<{describe_character(character)}>" if is_invisible(character) else character for character in text
    )
