"""Exceptions, exit codes, and processes that were stopped or that lost each other."""

import re

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules.rule import Context, Reason, Rule, Strength, shell_says

UNKNOWN_EXCEPTION = Rule(EXCEPTION := Reason(
    N_("An exception ended the run. paddlemem has no rule for it, and nothing in it points to memory."),
    N_("Start from that exception, and the line that raised it."),
), "other-crash", is_certain=False)  # fmt: skip

RULES = (
    Rule(INTERRUPTED := Reason(N_("The run was interrupted.")), "interrupted", exceptions=("KeyboardInterrupt",)),
    Rule(STOPPED := Reason(
        N_("The process was told to stop from outside."),
        N_("Look for a time limit or a closed terminal. In a distributed job, read the other ranks' logs."),
    ), "interrupted", Strength.SYMPTOM, (
        *shell_says("Terminated", "已终止"), r"DUE TO TIME LIMIT",
    ), is_certain=False, is_fatal=True, signal="SIGTERM"),
    Rule(WORKER_TIMEOUT := Reason(
        N_('gunicorn ended a worker that had not answered in time. Its "Perhaps out of memory?" does not apply.'),
        N_("Give gunicorn a --timeout above the time to load the model and serve the largest input, such as 300. "
           "If a worker never answers, load the model in each worker, and not before the fork with --preload."),
    ), "other-crash", Strength.MESSAGE, (r"WORKER TIMEOUT \(pid:",), is_fatal=True),
    # Each exit code is judged by the signal that it stands for, if there is one.
    Rule(EXIT := Reason(
        N_("The program ended with a failure status, and no cause is known."),
        N_("Read the output before this, or in a distributed job each rank's workerlog."),
    ), "other-crash", Strength.EXIT, (
        r"exit (?:code|status):? (?P<code>-?\d{1,10})\b", r"Exit [Cc]ode:? (?P<code>-?\d{1,10})\b",
        r"exited with (?:exit )?code (?P<code>-?\d{1,10})\b", r"code (?P<code>-?\d{1,3}) log \S",
        r"echo \$\? (?P<code>\d{1,3})\b", r"退出代码(?:为)?\s?(?P<code>-?\d{1,10})",
        r"ExitCode: (?P<code>\d{1,10})\b", r"exitcode\s{0,9}[:=] ?(?P<code>-?\d{1,10})\b",
    ), is_certain=False),
    Rule(EXIT, "other-crash", Strength.EXIT, (
        r"terminate called (?:after throwing|without an active)", r"Pod failed", r"Container failed !",
        r"ABORT!!! Out of all", r"exited unexpectedly with code", r"Check failure stack trace",
        r"Worker failed to boot", r"Primary job terminated normally, but",
    ), ("Empty", "CalledProcessError", "DeadKernelError"), is_certain=False),
    Rule(Reason(
        N_("The process waited too long for another."),
        N_("Read the other ranks' or workers' output: one of them died, or is slow."),
    ), "hung", Strength.SYMPTOM, (
        r"Watchdog caught collective operation timeout", r"Find timeout task", r"DataLoader timed out after",
    ), is_certain=False),
    Rule(PEER_FAILED := Reason(
        N_("This process lost its connection to another, which probably failed first."),
        N_("Run paddlemem diagnose on the launcher's whole log folder."),
    ), "other-crash", Strength.SYMPTOM, (
        r"NCCL error\(\d", r"Connection (?:reset|closed) by peer", r"TCP (?:send|receive) error",
    ), ("BrokenPipeError", "ConnectionResetError", "ConnectionRefusedError", "EOFError"), is_certain=False),
)  # fmt: skip


def has_timed_out(context: Context) -> bool:
    """Whether gunicorn ended this very worker for that, although others have been started since."""
    pid = re.search(r"pid[: ](\d{1,9})", context.before[-20:] + context.after[:80])
    return bool(pid) and context.shows(rf"WORKER\sTIMEOUT\s\(pid:{pid and pid[1]}\)")
