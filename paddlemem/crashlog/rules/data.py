"""Samples, labels and the code that reads them."""

import re
from dataclasses import replace

from paddlemem.core.i18n import N_
from paddlemem.crashlog.rules import host, process
from paddlemem.crashlog.rules.rule import Context, Reason, Rule, Strength

IN_LOADER = re.compile(
    r"DataLoader worker\(\d+\) caught|dataloader[/\\](?:fetcher|worker|collate)\.py"
    r"|in _thread_loop|reader[/\\]decorator\.py|[/\\]data_generator[/\\]"
)
_IN_DATASET = r"\bin (?:__getitem__|\w{0,20}(?:reader|load_data)\w{0,20})\b"
# No model has this many classes in a one-hot label, but an assigner has as many anchors.
_MOST_CLASSES = 2000


def _is_of_anchors(context: Context) -> bool:
    depth = re.search(r"depth\s[\[(](\d{1,12})", context.after[:400])
    return context.shows("assigner") and (depth is None or int(depth[1]) > _MOST_CLASSES)


RULES = (
    Rule(READER_HIDDEN := Reason(
        N_("The data reader failed, and the error that made it fail is not shown."),
        N_("Look earlier in the output, or index the dataset directly to see that error."),
    ), "data-error", Strength.SYMPTOM, (
        r"Blocking queue is killed", r"Your reader has raised an exception", r"reader thread raised an exception",
        r"fail to map (?:op|\w{1,9} transform) \[(?P<op>[A-Za-z0-9]{1,60})", r"error happened with msg",
    ), is_certain=False),
    # Paddle 2.0 raises this when it waits for a worker that is gone.
    Rule(host.WORKER_LOST, "host-oom", is_certain=False, narrows=(READER_HIDDEN,), when=lambda context: (
        context.shows(r"in\s_get_data\s[\s\S]{1,600}?queue\.Empty")
    )),
    Rule(RECURSION := Reason(
        N_("Python's stack overflowed, since a function kept calling itself. This is not a lack of memory."),
        N_("Find the function that repeats in the stack, and why it does not end."),
    ), "other-crash", Strength.HINT, (
        r"maximum recursion depth exceeded", r"Cannot recover from stack overflow",
        r"Windows fatal exception: stack overflow",
    ), is_certain=False),
    Rule(Reason(
        N_("The dataset rejected one sample after another, and called itself for the next until the stack overflowed."),
        N_("Check the path of the images, and the label file's separator and format. Labels that are too long, or have "
           "characters that the dictionary lacks, are rejected too."),
    ), "data-error", narrows=(RECURSION,), when=lambda context: (
        READER_HIDDEN in context.reasons or context.shows(_IN_DATASET) or IN_LOADER.search(context.traceback)
    )),
    Rule(BAD_SAMPLE := Reason(
        N_("Reading or transforming a sample raised an exception. This is not a memory problem."),
        N_("Repair or drop the sample. Indexing the dataset directly shows the error with no DataLoader."),
    ), "data-error", narrows=(process.EXCEPTION,), when=lambda context: (
        READER_HIDDEN in context.reasons or IN_LOADER.search(context.traceback)
    )),
    Rule(OUT_OF_RANGE := Reason(
        N_("A label or an id is outside the range that the model has. This is not a memory problem."),
        N_("Compare the data's largest label or id with the number of classes or the vocabulary's size. "
           "Labels count from 0, and a mask holds class numbers and not colours."),
        ("classes",),
    ), "data-error", Strength.MESSAGE, (
        r"The value of label(?:\[\d{1,9}\])? expected >= 0", r"label value should (?:less than|>= 0)",
        r"Label value is out of range", r"Target \d{1,12} is out of (?:upper|lower) bound",
        r"label should not be out of bound",
        r"Variable value \((?:index|label)\) of OP\([\w.]{0,40}?(?P<op>\w{1,30})\) expected >= 0",
    )),
    # The number of classes does not size an embedding.
    Rule(replace(OUT_OF_RANGE, settings=()), "data-error", Strength.MESSAGE, (
        r"Variable value \(input\) of OP\([\w.]{0,40}?(?P<op>\w{1,30})\) expected >= 0",
        r"Id should (?:smaller|larger) than",
    )),
    Rule(OUT_OF_RANGE, "data-error", Strength.MESSAGE, (r"Illegal index value, Input\(input\) value should",),
         op="one_hot"),
    Rule(Reason(
        N_("The detector's assigner made an index that is out of range. That follows from boxes that are not valid, or "
           "from a loss that has become NaN."),
        N_("Check that each box has an area and lies within its image. Lower the learning rate, or train without AMP."),
    ), "illegal-device-access", is_certain=False, narrows=(OUT_OF_RANGE,), when=_is_of_anchors),
)  # fmt: skip
