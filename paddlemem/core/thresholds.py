"""Every constant between the readings and the verdict. docs/method.md says how they are used."""

MIB = 2**20

# The in-use counters of a healthy loop drift by less than this.
NEGLIGIBLE_BYTES = 4 * MIB
# A holder's size is counted, and so does not drift.
SMALLEST_HOLDER_RISE_BYTES = MIB // 4
# Resident memory drifts more, since malloc keeps freed pages.
RESIDENT_NOISE_BYTES = 16 * MIB
# Importing Paddle alone leaves some 20 MiB free in the heap.
USUAL_FREE_HEAP_BYTES = 32 * MIB
# Fragmentation can grow by this much, over hundreds of steps, before it settles.
SETTLING_BYTES = 64 * MIB

# Growth is steady if it shows in each of this many equal parts. Fewer rises could be coincidence.
PARTS = 4
# Four points for each part, so that one reading does not decide a part.
MIN_POINTS = 16
# Two rises are the least that tell a holder that grows from one that was set once.
MIN_SNAPSHOTS = 3
# The first steps build optimizer state and kernels.
MIN_STEPS = 20
# Without steps, less time than this is mostly set-up.
MIN_BUSY_S = 3.0
# A model that is called this often is in a loop, and a loop shows its trend in this time.
MIN_MODEL_CALLS = 5
MIN_MODEL_LOOP_S = 0.2
# The first re-run of a cell may only replace what it made.
MIN_RERUNS = 2
# Paddle's workers each prepare this many batches ahead by default.
BATCHES_AHEAD = 2

# Caches and pools fill in this first share of any run.
WARM_UP_SHARE = 0.1
# A pause or a clean-up in this last share of a run does not show that growth is over.
END_SHARE = 0.15
# Sampled sizes and rates are good to about this share, so amounts that close are alike.
ERROR_SHARE = 0.1
# Less than this share of a whole is a minor part of it, and more than the rest is most of it.
MINOR_SHARE = 0.25
# An amount is clearly larger than another at this ratio, which noise does not reach.
CLEAR_RATIO = 2.0
# A cache on its way to full gains less than this share of the part before, twice in a row.
SLOWING_RATIO = 0.85
# A floor that gains less than this share of its whole rise is pausing. Logs and loss lists still add that much.
PAUSE_SHARE = 0.02
# Any busy line has survivors up to this share of the growth.
SUSPECT_SHARE = 0.05
# More rows than this are not read.
MOST_SUSPECTS = 8
# memray makes a step up to this many times slower.
TRACING_SLOWDOWN = 3.0

# Imports and the start of an epoch can grow for this long.
START_UP_S = 10.0
# The caches of a loop that has no epochs fill within this time.
LONG_GROWTH_S = 60.0
# A first epoch, or loading before any step, may rightly fill a cache for this long.
FIRST_PASS_S = 600.0
# Paddle's workers and a list of losses both keep some hundred bytes a step, which passes any total in a long run.
SLOW_BYTES_PER_STEP = 2048
# Growth that slow is harmless if the limit is this far away.
SLOW_LIMIT_AWAY_S = 2 * 86_400
# Few runs last this long, so any growth is harmless if the limit is further away.
ANY_LIMIT_AWAY_S = 30 * 86_400
