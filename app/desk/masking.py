"""Keeps card numbers out of everything the desk shows or sends."""

import re

_CARD_NUMBER = re.compile(r"(?<![0-9])[0-9](?:[ -]?[0-9]){11,18}(?![0-9])")


def mask_card(card_id: str) -> str:
    """Hide all but the last four digits of an id that is, or contains, a card number."""
    return _stars(card_id.strip()) if _CARD_NUMBER.fullmatch(card_id.strip()) else mask_text(card_id)


def mask_text(text: str, card_id: str = "") -> str:
    """Mask the given card, and any other number that has a card's length and check digit."""
    if card_id:
        text = text.replace(card_id, mask_card(card_id))
    return _CARD_NUMBER.sub(lambda number: _stars(number[0]) if _passes_luhn(number[0]) else number[0], text)


def _stars(number: str) -> str:
    return "****" + re.sub("[ -]", "", number)[-4:]


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
