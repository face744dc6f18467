"""Every threshold between a trend and a verdict. Those of the trend itself are at the top of trend.py."""

MIB = 2**20

# Evidence. Fewer steps, or less time, cannot tell a leak from warm-up.
MIN_STEPS = 20
MIN_BUSY_S = 3.0
# A model that is called again and again is a loop, and a loop shows its trend much sooner.
MIN_MODEL_CALLS = 5
MIN_MODEL_LOOP_S = 0.2
# Time after the last step is judged once it is this many times the longest wait between steps.
TAIL_GAP_RATIO = 2.0
# A process without steps is judged only if it lived for this share of the run, or is the last; others are errands.
MIN_LIFE_SHARE = 0.5
# Clean-up at the end of a run without steps is looked for in this last share of it.
CLEAN_UP_SHARE = 0.15
# Readings with more work than this between them are of a thinned series, and their difference is not all set-up.
SET_UP_BETWEEN_S = 20.0
# Each worker prepares this many batches ahead by default. No more than this share of a run is left out for that.
BATCHES_AHEAD = 2
AHEAD_SHARE = 0.25

# Resident memory creeps by several MiB in healthy runs. Without the heap's support it must rise more.
RESIDENT_ALONE_BYTES = 16 * MIB
RESIDENT_ALONE_UNSTEADY_BYTES = 64 * MIB
# malloc's gaps can grow steadily for hundreds of steps before they settle, all the more with a profiler in the process.
SETTLING_GAPS_BYTES = 64 * MIB
# Resident memory gives the figures if its growth lasted this share of the heap's; else it was refilling freed pages.
RESIDENT_LEADS_SHARE = 0.8

# Paddle's workers and a list of losses both keep some hundred bytes a step, which passes any total in a long run.
# Growth that small is a creep if the limit is days away, and so is any growth if it is a month away.
CREEP_BYTES_PER_STEP = 2048
CREEP_LIMIT_AWAY_S = 2 * 86_400
ANY_LIMIT_AWAY_S = 30 * 86_400

# A finished run leaks if growth lasted this share of it, or a long stretch.
LASTING_SHARE = 0.25
LASTING_TAIL_SHARE = 0.5
# A running one leaks once growth outlasts a whole epoch, or a long stretch.
EPOCH_STRETCH_S = 10.0
LONG_STRETCH_S = 60.0
# A first epoch, or loading before any step, may rightly fill a cache for this long.
LONG_FIRST_PASS_S = 600.0
# Growth in a process without a probe may be its imports, for this long.
UNPROBED_STRETCH_S = 10.0

# Evaluations or checkpoints are blamed if this share of the growth came during them.
PHASE_SHARE = 0.6
# The forecast's range is at least this wide on each side.
FORECAST_MARGIN = 0.1
# memray makes a step up to this many times slower.
TRACING_SLOWDOWN = 3.0

# What was allocated in this last share of a window may just not have been freed yet.
TOO_YOUNG_SHARE = 0.25
# A window whose survivors explain less of its growth than this missed the place where memory grows.
WINDOW_EXPLAINS_SHARE = 0.1
# A line whose survivors are this many times the growth mostly replaces older blocks, as in a ring buffer.
REPLACING_RATIO = 2.0
# Survivors beyond this many times the growth cannot all be resident.
OVERFULL_RATIO = 1.25
# Doubted lines are dropped only if the rest explain this share.
OTHERS_EXPLAIN_SHARE = 0.25
# A row is shown from this share of the growth, or this size.
SUSPECT_SHARE = 0.05
SUSPECT_BYTES = 8 * MIB
MOST_SUSPECTS = 8

# A holder must be seen in this many censuses, and rise between each two.
MIN_CENSUSES = 3
# A count of items from before this share of the steps is shown with its step.
RECENT_CENSUS_SHARE = 0.7
# Less than this share of the growth, left over after the sized holders, is the error of sizing.
WORTH_SHARING = 0.15
# A holder with more items than this many times its bound has no such bound.
BOUND_SLACK = 1.1
# Growth is put down to a bound, or to a loop that empties its holder, if that explains this share of it.
BOUNDED_SHARE = 0.75
# A cell is a suspect after this many re-runs in a row that each left this much.
MIN_RERUNS = 2
RERUN_BYTES = 2 * MIB
# A rank differs if it has this many times the growth, or the peak, of the median of the others.
RANK_GROWTH_RATIO = 2.0
RANK_PEAK_RATIO = 1.3

# A reading of a device's counters may be this much older or newer than a sample of its card.
READING_LAG_S = 1.0
# Others hold "most" of a card from this share on.
CROWDED_SHARE = 0.5
# A device's pages count as RAM too if RAM outside the heap follows this share of the pool's growth.
RESIDENT_DEVICE_SHARE = 0.5
# Two traced peaks are alike within this share. A traced peak stands for the run's if it reaches this share of it.
LIKE_PEAK_SHARE = 0.98
TRACED_PEAK_SHARE = 0.9
# Advice is given from this size on.
ADVICE_BYTES = MIB
# Recomputing must save this share of the peak, and takes in layers that keep this share of what the largest does.
WORTH_RECOMPUTING_SHARE = 0.15
RECOMPUTED_LAYER_SHARE = 0.1
LIKE_SAVING_SHARE = 0.9

# Events this close in time belong to one failure.
SAME_FAILURE_S = 3.0
# With less than this share of the limit available, a kill is put down to memory.
NO_ROOM_SHARE = 0.05
# The live view warns when the limit is this near.
LIMIT_WARNING_S = 300.0

# A suspect is gone only if the later run was long enough for it to take this much, or half of what it took before.
WOULD_SHOW_BYTES = 16 * MIB
# It may still be there if growth that has no name comes to this share of its rate.
STILL_THERE_SHARE = 0.5
