"""Why a recorded run died. Its texts go through the rules for logs, and the recording settles what those cannot."""

import itertools
from dataclasses import replace

from paddlemem.analysis import thresholds
from paddlemem.analysis.crash import reasons
from paddlemem.analysis.crash.context import with_context
from paddlemem.analysis.findings import Findings, PostMortem
from paddlemem.analysis.leaks.segments import steps_of
from paddlemem.core.run.reader import ProcessLog, Run
from paddlemem.core.run.records import CrashDump, Failure, ProcessEnded, ThreadStack
from paddlemem.crashlog.diagnose import UNKNOWN, diagnose_text
from paddlemem.crashlog.diagnosis import Diagnosis, Facts
from paddlemem.crashlog.excerpt import Quote
from paddlemem.crashlog.frames import waits_for_dead_loader
from paddlemem.crashlog.rules import data, host, native, process, rule_for_signal
from paddlemem.crashlog.rules.rule import Strength
from paddlemem.crashlog.signs import signal_of_exit

_FROM_THE_LOADER = (data.READER_HIDDEN, host.WORKER_LOST, host.KILLED, host.SHM_FULL, host.BUS_ERROR, native.SIGNAL)
_LONGEST_QUOTE = 300


def post_mortem_of(run: Run, leader: ProcessLog | None, findings: Findings) -> PostMortem | None:
    """None for a run that goes on, or that ended well."""
    root = next((log for log in run.processes if log.role == "main"), None)
    trainers = [log for log in run.processes if log is not root and (log is leader or log.rank or log.pid in run.hangs)]
    found = [
        post_mortem
        for log in (*trainers, root)
        if (post_mortem := _ProcessEnd(run, log, log is root, findings).post_mortem())
    ]
    if run.ending and run.ending.how == "interrupt":
        # The interrupt ends the others too, unless one had failed or hung before.
        found = [
            post_mortem for post_mortem in found if post_mortem.at_s < run.ending.at_s - thresholds.SAME_FAILURE_S
        ] or found[-1:]
    first = max(found, key=lambda post_mortem: (post_mortem.diagnosis.strength, -post_mortem.at_s), default=None)
    return first and replace(first, leftovers=run.leftovers, folder=run.folder)


class _ProcessEnd:
    """How one process ended."""

    def __init__(self, run: Run, log: ProcessLog | None, is_root: bool, findings: Findings) -> None:
        self._run, self._log, self._findings = run, log, findings
        self._pid = log.pid if log else None
        self._ending = run.ending if is_root else None
        self._dump: CrashDump | None = run.crash_dumps.get(self._pid or 0)
        self._failure = next((f for f in reversed(run.failures) if f.pid == self._pid and not f.in_loader), None)
        self._ended = next((each for each in run.ends if each.pid == self._pid), None)
        self._has_trained = bool(log and steps_of(log) > 1)  # the first may be only a batch that was fetched
        known = self._failure or self._ended or self._dump
        self._at_s = known.at_s if known else run.duration_s

    def post_mortem(self) -> PostMortem | None:
        threads = self._dump.threads if self._dump else ()
        is_over, hidden = self._run.ending is not None, self._in_loader(self._at_s)
        if (self._ending and self._ending.how in ("finished", "detached")) or not (
            is_over or self._pid in self._run.hangs
        ):
            found = None
        elif isinstance(hidden, Failure) and waits_for_dead_loader(threads):
            found, threads = _from_failure(hidden), (ThreadStack("DataLoader", 0, hidden.frames, True), *threads)
            found = (
                replace(found, remarks=("had_hung",))
                if is_over
                else replace(found, reason=reasons.HUNG_ON_LOADER, cause="hung")
            )
        elif not is_over:
            found = self._hang()
        elif self._failure:
            found, threads = self._exception(self._failure)
        else:
            found = self._without_exception()
        if found is None:
            return None
        rank = self._log.rank.rank if self._log and self._log.rank else None
        is_exact = bool(self._failure or (self._dump and self._dump.fault and not self._dump.lacks_fault_stacks))
        has_vanished = bool(self._dump and self._dump.has_vanished and not self._failure)
        raised_s = self._failure.at_s if self._failure else None
        # What a log leaves open, the recording has seen: it is an exception or a signal, and no other's consequence.
        if found.reason in (process.EXCEPTION, process.STOPPED, native.SIGNAL) and (
            self._failure or found.facts.signal
        ):
            found = replace(found, is_certain=True)
        found = with_context(found, threads, raised_s, self._log, self._run, self._findings)
        return PostMortem(self._at_s, found, rank, threads, is_exact, not has_vanished)

    def _hang(self) -> Diagnosis:
        found = self._from_output()
        return replace(
            found,
            reason=reasons.HUNG,
            cause="hung",
            is_certain=bool(self._dump and self._dump.fault),
            remarks=("heap",) * (found.cause == "heap-corruption"),
        )

    def _exception(self, failure: Failure) -> tuple[Diagnosis, tuple[ThreadStack, ...]]:
        found = _from_failure(failure, self._has_trained)
        if found.reason in _FROM_THE_LOADER:
            hidden = self._in_loader(failure.at_s)
            remarks = ("queue",) if found.reason == data.READER_HIDDEN else ()
            if isinstance(hidden, Failure):
                return replace(_from_failure(hidden), remarks=remarks), (
                    ThreadStack("DataLoader", 0, hidden.frames, True),
                )
            if hidden:
                found = replace(self._worker_end(hidden), remarks=("worker", *remarks))
            elif (printed := self._from_output()).reason == host.WORKER_LOST:
                lost = _from_kill(self._run, None, failure.at_s - thresholds.SAME_FAILURE_S)
                found = replace(lost, remarks=("worker", *remarks), strength=Strength.EVENT)
            elif printed.strength > found.strength:
                found = printed
        return found, (ThreadStack("", 0, failure.frames, has_failed=True),)

    def _in_loader(self, before_s: float) -> Failure | ProcessEnded | None:
        """The first of the last burst. An earlier one was caught, or the run would not have come this far."""
        run = self._run
        events: list[Failure | ProcessEnded] = [failure for failure in run.failures if failure.in_loader]
        events = [event for event in events if self._pid in (event.pid, event.worker_of)]
        events += [end for end in run.ends if end.worker_of == self._pid and signal_of_exit(end.code) != "SIGTERM"]
        events = [event for event in events if event.at_s <= before_s + thresholds.SAME_FAILURE_S]
        last_s = max((event.at_s for event in events), default=0.0)
        burst = [event for event in events if event.at_s >= last_s - thresholds.SAME_FAILURE_S]
        return min(burst, key=lambda event: event.at_s, default=None)

    def _worker_end(self, end: ProcessEnded) -> Diagnosis:
        name, printed = signal_of_exit(end.code), self._from_output()
        if name == "SIGKILL":
            found = _from_kill(self._run, name, end.at_s)
            found = replace(found, cause="other-crash") if found.cause == "interrupted" else found
        elif printed.strength >= Strength.EVENT:
            found = printed
        else:
            found = _from_signal(name) if name and name != "SIGBUS" else diagnose_text("killed by signal: Bus error")
            found = found if name else Diagnosis(process.EXIT, "other-crash", False)
        facts = replace(found.facts, signal=name, phase="data", samples=end.samples or None)
        return replace(found, facts=facts, quotes=found.quotes if found is printed else (), strength=Strength.EVENT)

    def _without_exception(self) -> Diagnosis | None:
        ending, dump, how = self._ending, self._dump, self._ending.how if self._ending else None
        if how == "interrupt":
            return Diagnosis(process.INTERRUPTED, "interrupted", True, strength=Strength.EVENT)
        if how == "gone":  # it may as well have finished
            return found if (found := _from_kill(self._run, None, self._at_s)).cause == "host-oom" else None
        if how is None and not (dump and dump.has_vanished):
            return None
        name = (
            ending.detail if ending and how == "signal" else signal_of_exit(self._ended.code) if self._ended else None
        )
        name = name or (signal_of_exit(int(ending.detail)) if ending and ending.detail.isdecimal() else None)
        if how in ("exit", "exception") and name is None and dump and not dump.has_vanished:
            return self._chosen_exit(dump)
        printed = self._from_output()
        has_faulted = bool(dump and dump.fault) or self._pid in self._run.have_hung
        if has_faulted or (name != "SIGKILL" and (printed.facts.signal or printed.strength > Strength.EXIT)):
            # A handler can fail in its turn, and the output and the exit status then have that later signal.
            first = diagnose_text(f"{dump.fault}\n").facts.signal if dump else None
            facts = replace(printed.facts, signal=first or printed.facts.signal or name)
            return replace(printed, facts=facts, remarks=("had_hung",) * (self._pid in self._run.have_hung))
        if name in (None, "SIGKILL") and (name or how in (None, "lost")):
            return _from_kill(self._run, name, self._at_s)
        return _from_signal(name) if name else Diagnosis(process.EXIT, "other-crash", False, strength=Strength.EXIT)

    def _chosen_exit(self, dump: CrashDump) -> Diagnosis:
        """Some trainers print the exception and exit. An error that is not their last word was dealt with."""
        printed, last_lines = self._from_output(with_exceptions=True), dump.output.strip().splitlines()[-2:]
        quoted = printed.quotes[0].text.strip("…") if printed.facts.exception and printed.quotes else None
        is_last = quoted and (printed.native_frames or quoted in " ".join(" ".join(last_lines).split()))
        return (
            replace(printed, is_certain=False)
            if is_last
            else Diagnosis(process.EXIT, "other-crash", False, strength=Strength.EXIT)
        )

    def _from_output(self, with_exceptions: bool = False) -> Diagnosis:
        dump = self._dump
        found = diagnose_text(f"{dump.output}\n{dump.fault}\n" if dump else "", with_exceptions, self._has_trained)
        quotes = tuple(replace(quote, line=None) for quote in found.quotes)
        is_sign = found.cause != "none" and found.reason != UNKNOWN
        return replace(found, quotes=quotes, remarks=()) if is_sign else Diagnosis(process.EXIT, "other-crash", False)


def _from_kill(run: Run, name: str | None, at_s: float) -> Diagnosis:
    """`name` is None where the process left no trace, as after SIGKILL or `os._exit`."""
    reach_s = thresholds.SAME_FAILURE_S
    counts = run.oom_kills
    samples = [sample for sample in run.samples if at_s - reach_s <= sample.at_s <= at_s + reach_s]
    available = [sample.available_bytes for sample in samples]
    # Between two samples memory can go on falling as fast as it did.
    fall_bytes = max((a - b for a, b in itertools.pairwise(available)), default=0)
    least_bytes = max(thresholds.NO_MEMORY_LEFT_SHARE * samples[-1].limit_bytes, 2 * fall_bytes) if samples else 0
    facts, strength = Facts(signal=name, available_bytes=min(available, default=None)), Strength.EVENT
    if any(abs(count.at_s - at_s) <= reach_s for count in counts[1:]):
        return Diagnosis(host.OOM_KILLER, "host-oom", True, replace(facts, signal="SIGKILL"), strength=Strength.MESSAGE)
    if available and min(available) <= least_bytes:
        return Diagnosis(reasons.KILLED_AT_LIMIT, "host-oom", False, facts, strength=strength)
    if name is None:
        return Diagnosis(reasons.VANISHED, "other-crash", False, facts, strength=Strength.LOST_WORKER)
    if available:
        return Diagnosis(reasons.KILLED_FROM_OUTSIDE, "interrupted", bool(counts), facts, strength=strength)
    return Diagnosis(host.KILLED, "host-oom", False, facts, strength=strength)


def _from_failure(failure: Failure, has_trained: bool = False) -> Diagnosis:
    frames = "".join(f'  File "{f.file}", line {f.line}, in {f.function}\n' for f in failure.frames)
    found = diagnose_text(
        f"Traceback (most recent call last):\n{frames}{failure.exception}: {failure.message}\n", has_trained=has_trained
    )
    if found.cause == "none" or found.reason in (UNKNOWN, process.EXIT):
        found = Diagnosis(process.EXCEPTION, "other-crash", True, strength=Strength.EVENT)
    if failure.in_loader and found.reason in (process.EXCEPTION, process.PEER_FAILED):
        found = replace(found, reason=data.BAD_SAMPLE, cause="data-error", is_certain=True, strength=Strength.EVENT)
    said = [quote.text for quote in found.quotes[:1] if found.strength == Strength.MESSAGE]
    said = said or [f"{failure.exception}: {failure.message}".strip(": \n").partition("\n")[0][:_LONGEST_QUOTE]]
    op, samples = failure.transform or found.facts.op, failure.samples or None
    facts = replace(found.facts, exception=failure.exception, op=op, samples=samples, phase=None)
    facts = replace(facts, phase="data") if failure.in_loader else facts
    return replace(found, facts=facts, quotes=(Quote(None, said[0]),))


def _from_signal(name: str) -> Diagnosis:
    rule = rule_for_signal(name)
    return Diagnosis(rule.reason, rule.cause, rule.is_certain, Facts(signal=name), strength=rule.strength)
