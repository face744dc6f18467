"""A holder put into words."""

from paddlemem.core.i18n import Translator
from paddlemem.core.leak_kinds import kind_named
from paddlemem.core.run.records import Holder


def scope(holder: Holder, say: Translator) -> str:
    return say("local of {function}()", function=holder.function) if holder.function else ""


def contents(holder: Holder, items: int, say: Translator) -> str:
    count = f"{items:,}"
    described = kind_named(holder.category).contents
    if described and (items or not holder.container or holder.category == "allocator"):
        return say(described, count=count)
    if not items:
        return holder.container
    if not holder.content:
        return say("{container} of {count}", container=holder.container, count=count)
    return say("{container} of {count} {content}", container=holder.container, count=count, content=holder.content)


def advice(holder: Holder, items: int, say: Translator) -> str:
    kind = kind_named(holder.category)
    return say(kind.advice if items else kind.advice_for_one_value or kind.advice)
