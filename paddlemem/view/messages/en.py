MESSAGES = {
    "sentence_gap": " ",
    "list_gap": ", ",
    "starting": "Starting to record…",
    "badge.leak": "Leak",
    "badge.growing": "Growing",
    "badge.stable": "Stable",
    "badge.inconclusive": "Inconclusive",
    "badge.watching": "Watching",
    "verdict.leak": "Leaking {rate} in {memory}{during}.",
    "verdict.growing": "Growing by {rate} in {memory}{during}. It is too early to call this a leak.",
    "verdict.watching": "Too little has run yet to judge.",
    "verdict.stable": "No leak in {extent}.",
    "verdict.stable_so_far": "No leak so far, after {extent}.",
    "verdict.too_short": (
        "Too little ran to judge. Run a loop of at least {steps} training steps, or {seconds} seconds of other work."
    ),
    "verdict.few_steps": "Only {extent} ran, too few to tell a leak from warm-up. Run at least {steps}.",
    "verdict.stairs": (
        "Use of {memory} rose by {grown} in a few jumps{during}, too few to show whether more will come. "
        "Run at least twice as long."
    ),
    "verdict.slowing": (
        "Use of {memory} rose by {grown}{during}, but ever more slowly, like a cache that is filling. "
        "Run longer to see whether it levels off."
    ),
    "verdict.late": (
        "Use of {memory} was rising by {rate}{during} at the end, but too briefly to judge. "
        "Run more epochs, or that last part for longer."
    ),
    "verdict.released": (
        "Use of {memory} rose steadily by {grown}{during}. Memory was then freed once, which does not show a cycle. "
        "Run at least twice as long."
    ),
    "verdict.unprobed": "A program with no probe grew, too briefly to tell from its start-up. Run it for longer.",
    "verdict.glimpse": "Use of {memory} was rising by {rate}, but too briefly to judge. Watch it for longer.",
    "verdict.short_watch": "No growth showed in {extent}, but a slow leak would not have. Watch for over a minute.",
    "verdict.pool": (
        "Growing by {rate} in {memory}. From outside, that may be only Paddle's pool filling. "
        "Watch for ten minutes, or start it under paddlemem."
    ),
    "verdict.emptied": (
        "Growing by {rate} in {memory}{during}. Your code empties the holder at times, but has not yet. "
        "Run until it does."
    ),
    "verdict.beside_bound": (
        "Growing by {rate} in {memory}{during}. Most of that has a bound, but some has no known holder. "
        "Run until the bound is reached."
    ),
    "verdict.bound_too_large": (
        "Growing by {rate} in {memory}{during}, towards a bound that will not fit. Lower the bound."
    ),
    "verdict.rerun": "{cell} leaves {size} more in {memory} each time it is run.",
    "verdict.rerun_unsure": (
        "{cell} has left {size} more in {memory} each time it was run, which may yet be given back. "
        "Run it a few more times."
    ),
    "stable.flat": "Memory stays level.",
    "stable.warm_up": "Memory rose during warm-up, then stayed level.",
    "stable.jump": "Memory jumped once, then stayed level.",
    "stable.plateau": "Memory rose and then levelled off, like a cache with a bound.",
    "stable.sawtooth": "Memory rises and is given back again.",
    "stable.after_steps": "Memory did not grow with the steps, but rose once after the last of them.",
    "stable.creep": "Memory creeps up, but too slowly to reach the limit within two days.",
    "stable.gaps": "Memory in use stays level. The allocator's free gaps grew a little, which usually settles.",
    "stable.filling": "Memory that was reserved up front is being filled.",
    "stable.bounded": "Memory is rising as a container with a bound fills.",
    "stable.caching": (
        "Allocated device memory stays level. Only Paddle's reserved pool grew, "
        "which is allocator caching or fragmentation."
    ),
    "forecast": "At this rate the {limit} limit is reached in {time}{near}.",
    "forecast.ended": "At this rate the {limit} limit would be reached after another {time}{near}.",
    "forecast.near": ", around step {steps}",
    "forecast.reached": "The {limit} limit has been reached.",
    "range": "{low} to {high}",
    "during": ", during {phase}",
    "extent.step": "1 step",
    "extent.steps": "{steps} steps",
    "rate.step": "{size} per step",
    "rate.second": "{size} per second",
    "rate.rerun": "{size} per run",
    "unit.steps": "{n} steps",
    "unit.s": "{n} s",
    "unit.min": "{n} min",
    "unit.h": "{n} h",
    "unit.days": "{n} days",
    "memory.host": "RAM",
    "memory.device": "device memory",
    "memory.shm": "shared memory",
    "process.main": "main process",
    "process.worker": "workers",
    "process.child": "child process",
    "where": "{memory}, {process}",
    "phase.data": "data loading",
    "phase.forward": "the forward pass",
    "phase.backward": "the backward pass",
    "phase.optimizer": "the optimizer step",
    "phase.program": "static program runs",
    "phase.evaluation": "evaluation",
    "phase.checkpoint": "checkpoints",
    "phase.training": "training steps",
    "short.data": "data",
    "short.forward": "forward",
    "short.backward": "backward",
    "short.optimizer": "optimizer",
    "short.program": "static program",
    "short.evaluation": "evaluation",
    "short.checkpoint": "checkpoint",
    "short.training": "training",
    "line.total": "all processes",
    "line.main": "main process",
    "line.worker": "workers",
    "line.child": "child process",
    "line.heap": "heap in use",
    "line.tensors": "Paddle tensors",
    "line.shm": "/dev/shm",
    "line.allocated": "allocated",
    "line.reserved": "reserved",
    "line.highest": "highest allocated",
    "line.card": "whole card",
    "line.run": "this run, with CUDA context",
    "line.others": "other processes",
    "line.rest": "CUDA context and other processes",
    "chart.host": "RAM",
    "chart.limit": "limit {size}",
    "chart.step": "step {step}",
    "chart.alt": "Memory over time",
    "column.growth": "Growth",
    "column.where": "Where",
    "column.allocated_at": "Allocated at",
    "column.advice": "What to do",
    "column.phase": "Phase",
    "column.count": "Times",
    "column.time": "Time",
    "column.size": "Size",
    "column.holder": "Held by",
    "column.kept_at": "Kept at",
    "column.contents": "Contents",
    "column.rank": "Rank",
    "column.verdict": "Verdict",
    "column.steps": "Steps",
    "column.peak": "Peak RAM",
    "column.op": "Op",
    "column.layer": "Layer",
    "column.line": "Line",
    "column.allocated": "Allocated",
    "column.freed": "Freed",
    "column.kept": "Kept",
    "column.level": "Level",
    "column.at_peak": "At the peak",
    "growth.total": "{size} in all",
    "place.native": "no Python frames",
    "place.untraced": "not traced",
    "ranks": "rank {ranks}",
    "ranks.worker": "workers of rank {ranks}",
    "ranks.differ": "Rank {ranks} differs from the others.",
    "differs.growth": "grows more than the others",
    "differs.peak": "takes more than the others",
    "holder.local": "local of {function}()",
    "holder.none": "no variable found",
    "contents": "{container} of {count} {content}",
    "contents.at_step": "{contents} at step {step}",
    "contents.count": "{container} of {count}",
    "contents.thread": "{count} running threads",
    "contents.loader": "{count} unfinished DataLoader iterators",
    "contents.figure": "{count} figures",
    "contents.program": "static program of {count} ops",
    "contents.retrace": "{count} compiled programs",
    "contents.onednn": "{count} cached kernels",
    "contents.cycle": "{count} unreachable objects",
    "contents.allocator": "blocks from malloc",
    "contents.output": "results of earlier cells",
    "contents.traceback": "frames of the last error",
    "contents.copy_on_write": "pages copied from the parent",
    "bound": "Not a leak: it stops at {bound} items, about {size} from now.",
    "fix.container": "Clear it when you are done with its items, give it a bound, or keep only the numbers you need.",
    "fix.cache": "This cache has no bound. Give it a maxsize, or stop calling it with new arguments.",
    "fix.value": "This one value gets larger each time. Reset it, or keep a running total instead.",
    "fix.small": "These are very many small objects. Write them to a file as you go, or keep totals.",
    "fix.view": "Each item is a view that keeps its whole base alive. Store a .copy(), or a .clone() of a tensor.",
    "fix.graph": (
        "Each tensor keeps its autograd graph. Store float(x) or x.detach(), and evaluate under paddle.no_grad()."
    ),
    "fix.carried_graph": (
        "It is built on its own last value, so it keeps every step's graph. Add float(loss), or detach() a state."
    ),
    "fix.hook": "A hook is registered again and again. Register it once, or call remove() on its handle.",
    "fix.exception": "An exception keeps every variable of the frames it passed through. Keep str(error) instead.",
    "fix.figure": "A figure stays until it is closed and collected. Call plt.close(figure), then gc.collect().",
    "fix.queue": "The queue fills faster than it is read. Give it a maxsize, or wait for its reader to catch up.",
    "fix.thread": "These threads never end, and each keeps its variables. Let them finish, or use one thread.",
    "fix.cycle": (
        "These objects refer to each other, so only the garbage collector frees them. "
        "Call gc.collect() now and then, or break the cycle with a weakref."
    ),
    "fix.loader": (
        "A loader loop that is left early keeps its thread and batches. Make one iterator and call next() on it."
    ),
    "fix.program": "This line adds ops to the program on every pass. Build them once, before the loop.",
    "fix.retrace": "to_static compiles anew for each new Python value or shape. Pass tensors, and give an input_spec.",
    "fix.onednn": (
        "oneDNN caches kernels for each input shape. Pad to a few shapes, or lower ONEDNN_PRIMITIVE_CACHE_CAPACITY."
    ),
    "fix.allocator": (
        "No variable holds it and tracing cannot see it, which points to this call through ctypes. Free each block."
    ),
    "fix.extension": "Each of these objects holds native memory. Close them, or stop keeping them.",
    "fix.shm": "Its items live in /dev/shm, as batches from workers do. Keep a copy of what you need instead.",
    "fix.output": "IPython keeps each cell's result. End the line with a semicolon, and free them with %reset -f out.",
    "fix.traceback": (
        "The last error keeps the variables of its frames. The next error replaces it, so run 1/0 to free them."
    ),
    "fix.copy_on_write": (
        "Copy-on-write: a worker copies each Python object that it reads. Hold the samples in numpy arrays."
    ),
    "census.sampled": "Large containers were sized from a sample.",
    "top.graph": "It also keeps an autograd graph, whose size is not counted.",
    "top.reached": "All variables",
    "top.process": "The whole process",
    "top.rest": "What two variables share is counted once. The rest is libraries, graphs and freed memory.",
    "top.untouched": "What two variables share is counted once. Arrays that were never written take no RAM yet.",
    "advice.line": "Find what still refers to this line's result, and let go of it.",
    "advice.forward": "Look for a kept output, loss or activation. Keep float(x) instead, and evaluate under no_grad.",
    "advice.evaluation": "Clear what an evaluation collects before the next one, and run it under no_grad.",
    "advice.data": "Look for a cache in the dataset, or a DataLoader loop that is left early.",
    "advice.program": "Build the program once, outside the loop, and fetch the same variables each time.",
    "advice.library": "It is allocated inside a library, on a thread that runs none of your code.",
    "advice.native": "A compiled graph or a native thread allocates it. Look for kept outputs or changing shapes.",
    "advice.worker": "Look for a list or cache in the dataset or its transforms.",
    "advice.unprobed": "This process has no probe, since it was started without paddlemem, or did not import Paddle.",
    "advice.device": "Look for tensors that are kept from step to step.",
    "advice.shm": "Batches from workers live here. Keep a copy of what you need, not the batch's tensors.",
    "advice.unheld": (
        "No variable was found to hold it. It may be native memory, or held from C++, as a tensor's hooks are. "
        "--native adds C++ frames to its stack."
    ),
    "advice.rerun": "Run %paddlemem top to see what is held, or restart the kernel.",
    "remainder.overhead": "allocator overhead",
    "remainder.outside_heap": "outside the heap",
    "remainder.untraced": "not traced",
    "remainder.unexplained": "not explained",
    "remainder.overhead.advice": "Padding and gaps around the kept blocks, freed with them.",
    "remainder.outside_heap.advice": (
        "RAM rises while the heap is level: memory that is mapped directly, or thread stacks."
    ),
    "remainder.untraced.advice": "No traced window has caught this growth.",
    "remainder.unexplained.advice": "Many small holders and lines, or the error of sizing.",
    "remainder.fragmentation": "fragmentation",
    "remainder.fragmentation.advice": (
        "Freed memory is stuck between blocks in use. Use fewer distinct sizes, or set MALLOC_MMAP_THRESHOLD_=65536."
    ),
    "use.parameters": "parameters",
    "use.gradients": "gradients",
    "use.optimizer": "optimizer state",
    "use.activations": "activations",
    "use.other": "other tensors",
    "use.unused": "reserved but unused",
    "step.host": "Tensors in RAM",
    "step.summary": "{title}: peak of {size} at {op}",
    "step.allocated": "{size} allocated",
    "step.reserved": "{size} reserved",
    "step.between_ops": "(between ops)",
    "step.by_layers": "Largest layers",
    "step.by_ops": "Largest ops",
    "step.by_lines": "Largest lines",
    "step.by_op": "Op by op: {title}",
    "step.layers_about": "The peak by kind and layer. Click a box to zoom.",
    "step.hover": "allocated {allocated}, freed {freed}, level {level}",
    "step.filter": "Filter by op, phase, layer or line",
    "step.some_ops": "The {shown} of {count} ops that move the most memory. The JSON has them all.",
    "step.unfinished": "The traced step did not finish. Its last op was {op}.",
    "step.higher": "At another time, which was not traced, {size} was allocated.",
    "step.coarse": (
        "These are estimates from each op's net change, without its temporaries or the inside of compiled code."
    ),
    "step.incomplete": "Paddle 2 cannot count all tensors in RAM, so other tensors may be missing.",
    "obstacle.profiler": "Your own Profiler has Paddle's tracer.",
    "obstacle.threads": "Another thread never rested, so Paddle's tracer could not be switched safely.",
    "obstacle.unsupported": "This build of Paddle has no tracer that can be switched safely.",
    "obstacle.memray": "Lines were being traced at the time.",
    "obstacle.synchronise": "Paddle's tracer waits for the device, which was not safe here.",
    "obstacle.long": "The step took too long to keep Paddle's tracer on.",
    "advise.batch": (
        "Estimate: a batch of up to {largest} should fit in the {room} that this run can have of {place}. "
        "The model's input now has {batch} in its first dimension."
    ),
    "advise.recompute": (
        "Estimate: recomputing {layers} would take about {size} off the peak of {peak}, "
        "at the cost of running them twice. Call each as paddle.distributed.fleet.utils.recompute(layer, x, "
        "use_reentrant=False): without that argument, the first may get no gradient."
    ),
    "advise.more_layers": "{layers} and {count} more beside them",
    "advise.no_grad": (
        "Evaluation{where} builds a graph that is never used, with {size} of activations. "
        "Run it under paddle.no_grad()."
    ),
    "advise.at": " at {line}",
    "card.summary": "{place} is {card}: {used} of {total} in use at its fullest",
    "card.reserved": "this run, reserved by Paddle",
    "card.context": "this run, CUDA context and libraries",
    "card.others": "other processes and the driver",
    "card.no_list": "This driver does not list the processes on the card.",
    "card.not_split": (
        "The driver gives no size under this run's pid, as in many containers. A listed process may be this run itself."
    ),
    "tenant": "pid {pid} {name}",
    "crowded": "Others already held {size} of the {total} on {card} at the start.",
    "crowded.by": "On the card: {tenants}.",
    "crowded.unnamed": "The driver does not say who.",
    "crowded.freer": "{card} had {size} free.",
    "peak.summary": "Peak {size} of {limit}",
    "peak.lines": "Largest lines at the highest traced moment",
    "limit.option": "{size} (set with --limit)",
    "limit.cgroup": "{size} (the container's limit)",
    "limit.ram": "{size} (the machine's RAM)",
    "note.no_memray": "There is no memray, so lines come from tracemalloc, which sees no tensors or native memory.",
    "note.resizes_in_place": (
        "Your code resizes an array in place, which NumPy refuses under tracing, so no allocating lines are named. "
        "With refcheck=False they are."
    ),
    "note.other_profiler": "Another tool is using the hooks that paddlemem needs, so tracing of lines stopped.",
    "note.no_room_for_lines": "There is too little room on the disk to trace lines.",
    "note.capture_unreadable": "One traced window could not be read.",
    "note.watcher_died": "The watcher process died, so the timeline has a gap.",
    "note.lines_failed": "Tracing of lines failed and was turned off.",
    "note.steps_failed": "Finding steps failed and was turned off.",
    "note.readings_failed": "Reading the process's memory failed and was turned off.",
    "note.heap_failed": "Reading the heap failed and was turned off.",
    "note.counters_failed": "Reading Paddle's counters failed and was turned off.",
    "note.sampling_failed": "Sampling the process tree failed and was turned off.",
    "note.writing_failed": "Writing to the run folder failed.",
    "note.update_failed": "An update of the live view failed and was skipped.",
    "note.view_failed": "The view failed and was turned off.",
    "note.cut_short": "There were too many objects to look through them all, so a holder may be missing.",
    "note.unprobed": (
        "One program has only a timeline. "
        "Lines and holders need Python 3.10 or later that imports Paddle and honours PYTHONPATH."
    ),
    "note.watched": "It was watched from outside. For steps, holders and lines, start it with paddlemem run.",
    "note.card_not_ours": (
        "The driver gives no size under this run's pids, so the whole card is shown and device memory is not judged."
    ),
    "note.status_unknown": "Its exit status could not be read from outside.",
    "note.holders_failed": "Looking for holders failed and was turned off.",
    "note.workers_failed": "Looking into workers failed and was turned off.",
    "note.caching": (
        "Paddle's reserved pool grew while allocated device memory stayed level. "
        "That is allocator caching or fragmentation, not a leak."
    ),
    "note.no_nvml": "NVIDIA's driver library (NVML) did not answer, so the card's size and other users are unknown.",
    "note.card_unknown": (
        "CUDA_VISIBLE_DEVICES does not lead to the card in use, so its size and other users are unknown."
    ),
    "note.card_guessed": "The cards differ, so which one Paddle uses is a guess. Set CUDA_DEVICE_ORDER=PCI_BUS_ID.",
    "note.card_lost": "A card stopped answering, so its lines end early.",
    "note.card_silent": "The driver does not tell how full this card is.",
    "note.cards_failed": "Reading the cards failed and was turned off.",
    "note.ops_failed": "Tracing of ops failed and was turned off.",
    "panel.time_left": "{time} to the limit",
    "panel.peak": "peak RAM {size}",
    "panel.kept": "leaks {rate}, kept in {holder}",
    "panel.allocated": "leaks {rate}, allocated here",
    "report.at": "Report:",
    "report.title": "paddlemem: {name}",
    "report.timeline": "Timeline",
    "report.suspects": "Suspects",
    "report.stack": "Stack, outermost first",
    "report.survivors": "What survived",
    "report.survivors.about": "Allocated in any traced window and still alive at its end. Click a box to zoom.",
    "report.survivors.stable": "Memory did not grow, so these only replace older blocks.",
    "report.peak": "The traced peak",
    "report.peak.about": "Alive at the highest moment of any one window. What was allocated before it is not shown.",
    "report.no_trace": "No allocations were traced in this run.",
    "report.all": "all",
    "report.your_code": "your code",
    "report.library_code": "libraries",
    "report.phases": "Phases",
    "report.run": "Versions and limits",
    "report.ranks": "Ranks",
    "report.cards": "Who holds the card",
    "report.steps": "The peak of one step",
    "fact.command": "Command",
    "fact.started": "Started",
    "fact.duration": "Duration",
    "fact.steps": "Steps",
    "fact.peak": "Peak RAM (PSS)",
    "fact.limit": "Limit",
    "fact.cost": "Time in paddlemem",
    "cost": "{time}, or {share} of the run.",
    "cost.traced": "Your code also ran more slowly for {time}, while its allocations were traced.",
    "unknown": "unknown",
}
