"""What each message means. A new cause is one rule, with its words, in the module of its topic."""

from paddlemem.crashlog.excerpt import words_in
from paddlemem.crashlog.rules import data, device, host, install, native, process
from paddlemem.crashlog.rules.rule import Rule, Strength

# Of the rules that narrow one reason, the first that holds is taken.
RULES = (*install.RULES, *device.RULES, *data.RULES, *host.RULES, *native.RULES, *process.RULES)
CUES = frozenset([*(cue for rule in RULES for cue in rule.cues), words_in("Traceback most recent")])

_INTERRUPTED = Rule(process.INTERRUPTED, "interrupted", is_fatal=True)
_BY_SIGNAL = {
    "SIGKILL": Rule(host.KILLED, "host-oom", is_certain=False, is_fatal=True),
    "SIGBUS": Rule(host.BUS_ERROR, "shm-exhausted", is_certain=False, is_fatal=True),
    "SIGILL": Rule(install.INSTRUCTION, "other-crash", is_fatal=True),
    "SIGINT": _INTERRUPTED,
    "SIGTERM": Rule(process.STOPPED, "interrupted", Strength.SYMPTOM, is_certain=False, is_fatal=True),
    **dict.fromkeys(
        ("SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGQUIT"),
        Rule(process.STOPPED, "interrupted", is_fatal=True),
    ),
    # An abort has a reason, which is usually printed.
    "SIGABRT": Rule(native.SIGNAL, "other-crash", Strength.LOST_WORKER, is_certain=False, is_fatal=True),
    "0xC0000374": Rule(native.HEAP_DAMAGED, "heap-corruption", is_fatal=True),
    "0xC0000017": Rule(host.FULL, "host-oom", is_fatal=True),
    "0xC000001D": Rule(install.INSTRUCTION, "other-crash", is_fatal=True),
    "0xC000013A": _INTERRUPTED,
}
_ANY_SIGNAL = Rule(native.SIGNAL, "other-crash", is_certain=False, is_fatal=True)


def rule_for_signal(name: str) -> Rule:
    return _BY_SIGNAL.get(name, _ANY_SIGNAL)
