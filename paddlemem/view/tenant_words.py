"""Who holds a card, in words."""

from collections.abc import Sequence

from paddlemem.analysis.findings import Crowding, DeviceUse
from paddlemem.run.records import Card, Tenant
from paddlemem.view import units
from paddlemem.view.messages import Messages
from paddlemem.view.sections import Section, Table

_MOST_NAMED = 4
_MOST_LISTED = 12


def crowding_warning(crowding: Crowding, say: Messages) -> str:
    card, neighbours = crowding.card, crowding.neighbours or ()
    named = [f"{_tenant(tenant, say)} ({_size(tenant.used_bytes, say)})" for tenant in neighbours[:_MOST_NAMED]]
    who = say("list_gap").join([*named, *["…"] * (len(neighbours) > _MOST_NAMED)])
    freer = crowding.freer and say("crowded.freer", card=_card(crowding.freer[0]), size=units.size(crowding.freer[1]))
    return say.join(
        say("crowded", size=units.size(crowding.held_bytes), total=_size(card.total_bytes, say), card=_card(card)),
        say("crowded.by", tenants=who) if who else say("crowded.unnamed"),
        freer,
    )


def card_sections(devices: Sequence[DeviceUse], say: Messages) -> tuple[Section, ...]:
    return tuple(_section(device, device.card, say) for device in devices if device.card and device.used_bytes)


def _section(device: DeviceUse, card: Card, say: Messages) -> Section:
    is_split = device.context_bytes is not None
    rows = [(say("card.reserved"), units.size(device.reserved_bytes), "")]
    if device.is_from_outside:
        rows = [(say("line.run"), units.size(device.reserved_bytes), "")]
    elif is_split:
        rows.append((say("card.context"), _size(device.context_bytes, say), ""))
    rows.append((say("card.others" if is_split else "line.rest"), _size(device.rest_bytes, say), ""))
    rows += [("", _size(t.used_bytes, say), _tenant(t, say)) for t in (device.neighbours or ())[:_MOST_LISTED]]
    caveat = "card.no_list" if device.neighbours is None else None if is_split else "card.not_split"
    used, total = _size(device.used_bytes, say), _size(card.total_bytes, say)
    return Section(
        say("card.summary", place=device.place, card=_card(card), used=used, total=total),
        (say(caveat),) if caveat else (),
        (Table("pm-tenants", (say("column.holder"), say("column.size"), ""), tuple(rows), (2,)),),
    )


def _card(card: Card) -> str:
    """As nvidia-smi numbers it."""
    return f"GPU {card.index}" + (f" ({card.name})" if card.name else "")


def _tenant(tenant: Tenant, say: Messages) -> str:
    return say("tenant", pid=tenant.pid, name=tenant.name or "").strip()


def _size(size_bytes: int | None, say: Messages) -> str:
    return say("unknown") if size_bytes is None else units.size(size_bytes)
