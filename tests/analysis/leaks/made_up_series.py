"""Series of the shapes that runs have, each known to leak or not. They are model-made, from a seed."""

import math
import random
from dataclasses import dataclass

from tests.support import MIB


@dataclass(frozen=True)
class MadeUp:
    name: str
    leaks: bool
    values: list


def _size(pick, low_mib, high_mib):
    return MIB * low_mib * (high_mib / low_mib) ** pick.random()


def _level(pick, length):
    return [0] * length


def _epochs(pick, length):
    steps, height = round(length / pick.uniform(2.5, 12)), _size(pick, 8, 1000)
    return [height * (x % steps) / steps for x in range(length)]


def _uneven_epochs(pick, length):
    count, height, values = pick.uniform(4, 12), _size(pick, 8, 500), []
    while len(values) < length:
        steps = round(length / count * pick.uniform(0.85, 1.15))
        values += [height * step * count / length for step in range(steps)]
    return values[:length]


def _spikes(pick, length):
    every, height = pick.randint(10, length // 3), _size(pick, 20, 2000)
    return [height * (x % every >= every - 2) for x in range(length)]


def _early_jumps(pick, length):
    jumps = [(pick.uniform(0, 0.4) * length, _size(pick, 8, 500)) for _ in range(pick.randint(1, 3))]
    return [sum(size for at, size in jumps if x >= at) for x in range(length)]


def _one_jump(pick, length):
    at, size = pick.random() * length, _size(pick, 8, 1000)
    return [size * (x >= at) for x in range(length)]


def _full_cache(pick, length):
    full_at, size = pick.uniform(0.05, 0.7) * length, _size(pick, 16, 2000)
    return [size * min(x / full_at, 1) for x in range(length)]


def _filling_cache(pick, length):
    speed, size = pick.uniform(2, 15), _size(pick, 32, 2000)
    return [size * (1 - math.exp(-speed * x / length)) for x in range(length)]


def _pool(pick, length):
    """Items of very different sizes are replaced at random, so the total wanders around a constant."""
    slots, scale = pick.randint(20, 2 * length), _size(pick, 0.05, 0.5)
    sizes = [scale * pick.lognormvariate(0, 1) for _ in range(slots)]
    values = []
    for _ in range(length):
        for _ in range(8):
            sizes[pick.randrange(slots)] = scale * pick.lognormvariate(0, 1)
        values.append(sum(sizes))
    return values


HEALTHY = (_level, _epochs, _uneven_epochs, _spikes, _early_jumps, _one_jump, _full_cache, _filling_cache, _pool)


def _ramp(pick):
    return lambda t: t


def _late_ramp(pick):
    start = pick.uniform(0.1, 0.6)
    return lambda t: max(t - start, 0) / (1 - start)


def _ramp_then_pause(pick):
    stop = pick.uniform(0.85, 0.97)
    return lambda t: min(t / stop, 1)


def _ramp_with_pause(pick):
    start, pause = pick.uniform(0.2, 0.6), pick.uniform(0.05, 0.25)
    return lambda t: (min(t, start) + max(t - start - pause, 0)) / (1 - pause)


def _steps(pick):
    count = pick.uniform(3.2, 30)
    return lambda t: int(t * count) / int(count)


def _quickening(pick):
    return lambda t: t * t


LEAKS = (_ramp, _late_ramp, _ramp_then_pause, _ramp_with_pause, _steps, _quickening)


def made_up_series(seed):
    """A healthy background with warm-up and noise. With an odd seed, a leak is added to it."""
    pick = random.Random(seed)
    length, background = pick.randint(100, 600), pick.choice(HEALTHY)
    values, name = background(pick, length), background.__name__[1:]
    warm_up, noise = _size(pick, 1, 500), _size(pick, 0.05, 8)
    values = [value + warm_up * min(x / (0.03 * length), 1) + pick.uniform(0, noise) for x, value in enumerate(values)]
    if leaks := bool(seed % 2):
        leak = pick.choice(LEAKS)
        # No method can see a leak that is smaller than the series' own unevenness.
        unevenness = max(values[length // 10 :]) - min(values[length // 10 :]) if background is _pool else noise
        shape, size = leak(pick), max(_size(pick, 32, 2000), 4 * unevenness)
        values, name = [value + size * shape(x / length) for x, value in enumerate(values)], name + " +" + leak.__name__
    return MadeUp(name, leaks, values)
