"""A holder put into words."""

from paddlemem.run.records import Holder
from paddlemem.view.messages import Messages


def scope(holder: Holder, say: Messages) -> str:
    return say("holder.local", function=holder.function) if holder.function else ""


def contents(holder: Holder, items: int, say: Messages) -> str:
    count = f"{items:,}"
    if (key := f"contents.{holder.category}") in say and (
        items or not holder.container or holder.category == "allocator"
    ):
        return say(key, count=count)
    if not items:
        return holder.container
    return say(
        "contents" if holder.content else "contents.count",
        container=holder.container,
        count=count,
        content=holder.content,
    )


def advice(holder: Holder, items: int, say: Messages) -> str:
    return say("fix.carried_graph" if holder.category == "graph" and not items else f"fix.{holder.category}")
