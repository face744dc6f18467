"""Which of NVML's cards is meant by one of CUDA's device numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paddlemem.run.records import Card, CardChoice

# Drivers before 470 name an instance by its GPU and two ids.
_OLD_MIG_NAME = re.compile(r"MIG-(GPU-[^/]+)/(\d{1,9})/(\d{1,9})")
_NUMBER = re.compile(r"\d{1,9}", re.ASCII)


class Match(NamedTuple):
    card: Card
    is_guess: bool


def choice_in(environment: Mapping[str, str]) -> CardChoice:
    return CardChoice(environment.get("CUDA_VISIBLE_DEVICES"), environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID")


def visible_cards(cards: Sequence[Card], choice: CardChoice) -> list[Match]:
    """In CUDA's order. That is by speed unless the user asks otherwise, so with unlike cards a number is a guess."""
    gpus = [card for card in cards if card.instance is None]
    is_order_unsure = not choice.is_bus_order and len({gpu.name for gpu in gpus}) > 1
    entries = [str(gpu.index) for gpu in gpus] if choice.visible is None else choice.visible.split(",")
    found: list[Match] = []
    for entry in map(str.strip, entries):
        named = _named(entry, cards)
        if len(named) != 1:
            break  # CUDA ignores the rest too
        # A GPU that is split up is used through its first instance.
        instances = [card for card in cards if card.index == named[0].index and card.instance is not None]
        card = instances[0] if instances and named[0].instance is None else named[0]
        found.append(Match(card, is_order_unsure and entry.isdecimal()))
    # CUDA gives a process one instance and nothing else.
    return [match for match in found if match.card.instance is not None][:1] or found


def _named(entry: str, cards: Sequence[Card]) -> list[Card]:
    if _NUMBER.fullmatch(entry):
        return [card for card in cards if card.index == int(entry) and card.instance is None]
    if old := _OLD_MIG_NAME.fullmatch(entry):
        indexes = [gpu.index for gpu in _named(old[1], cards)]
        return [card for card in cards if card.index in indexes and card.instance == (int(old[2]), int(old[3]))]
    return [card for card in cards if entry.startswith(("GPU-", "MIG-")) and card.uuid.startswith(entry)]
