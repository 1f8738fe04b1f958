"""Keeps card numbers out of everything the desk shows or sends."""

import re

_CARD_NUMBER = re.compile(r"(?<![0-9])[0-9](?:[ -]?[0-9]){11,18}(?![0-9])")
_DIGIT_GROUPS = re.compile(r"[0-9](?:[ -]?[0-9]){11,}")


def mask_card(card_id: str) -> str:
    """Hide all but the last four digits of an id that is, or contains, a card number."""
    return _stars(card_id.strip()) if _CARD_NUMBER.fullmatch(card_id.strip()) else mask_text(card_id)


def mask_text(text: str, card_id: str = "") -> str:
    """Mask the given card, and any other number that has a card's length and check digit."""
    if card_id:
        text = text.replace(card_id, mask_card(card_id))
    return _DIGIT_GROUPS.sub(lambda groups: _mask_groups(re.split("([ -])", groups[0])), text)


def _mask_groups(parts: list[str]) -> str:
    """Take digit groups with the separators between them. An expiry date or a CVV may stand beside a number."""
    for first in range(0, len(parts), 2):
        for last in range(min(len(parts) - 1, first + 36), first - 1, -2):
            number = "".join(parts[first : last + 1])
            if _CARD_NUMBER.fullmatch(number) and _passes_luhn(number):
                parts[first : last + 1] = [_stars(number), *[""] * (last - first)]
                break
    return "".join(parts)


def _stars(number: str) -> str:
    return "****" + re.sub("[ -]", "", number)[-4:]


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
