"""The thresholds for devices, ranks, crashes and comparisons. Those of the verdict are in core/thresholds.py."""

MIB = 2**20

# A rank differs if it has this many times the growth, or the peak, of the median of the others.
RANK_GROWTH_RATIO = 2.0
RANK_PEAK_RATIO = 1.3

# A reading of a device's counters may be this much older or newer than a sample of its GPU.
READING_LAG_S = 1.0
# Others hold "most" of a GPU from this share on.
CONTENDED_SHARE = 0.5
# Two traced peaks are alike within this share. A traced peak stands for the run's if it reaches this share of it.
LIKE_PEAK_SHARE = 0.98
TRACED_PEAK_SHARE = 0.9
# Advice is given from this size on.
ADVICE_BYTES = MIB
# Recomputing must save this share of the peak, and takes in layers that keep this share of what the largest does.
WORTH_RECOMPUTING_SHARE = 0.15
RECOMPUTED_LAYER_SHARE = 0.1
LIKE_SAVING_SHARE = 0.9
# A change is listed if it saves this share of the peak.
WORTH_CHANGING_SHARE = 0.05
# "Fits" is said only with this much to spare, which is the error that the estimates aim for.
FIT_MARGIN = 1.1
# A device's pool is taken to need at least this much more than is allocated from it.
LEAST_POOL_RATIO = 1.15
# A step that did not finish has yet to make its largest temporaries, in the backward pass.
UNFINISHED_MARGIN = 2.0

# Events this close in time belong to one failure.
SAME_FAILURE_S = 3.0
# With less than this share of the limit available, a kill is put down to memory.
NO_MEMORY_LEFT_SHARE = 0.05
# The live view warns when the limit is this near.
LIMIT_WARNING_S = 300.0

# A suspect is gone only if the later run was long enough for it to take this much, or half of what it took before.
WOULD_SHOW_BYTES = 16 * MIB
# It may still be there if growth that has no name comes to this share of its rate.
STILL_THERE_SHARE = 0.5
