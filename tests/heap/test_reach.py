"""Holders that are reached through closures, caches, tasks, tracebacks and libraries' registries."""

import pytest

from tests.heap.scripts import run
from tests.heap.test_sizes import CLOSE
from tests.support import line_of, paced

# Each `keep()` adds one block. There are enough for a sample to stand for the rest.
KEEPS = {
    "method_cache": (
        "Clip.mean",
        """
        class Clip:
            def __init__(self): self.samples = block()
            @functools.lru_cache(maxsize=5000)
            def mean(self): return 0.5
        def keep(): Clip().mean()""",
    ),
    "special_method_cache": (
        "Images.__getitem__",
        """
        class Images:
            @functools.cache
            def __getitem__(self, index): return block()
        images, numbers = Images(), itertools.count()
        def keep(): images[next(numbers)]""",
    ),
    "deep_traceback": (
        "errors",
        """
        errors = []
        def layer(batch, depth): return layer(batch, depth - 1) if depth else 1 / 0
        def keep():
            try: layer(block(), 20)
            except ZeroDivisionError as error: errors.append(error)""",
    ),
    "caller_of_the_catching_frame": (
        "errors",
        """
        errors = []
        def check():
            try: 1 / 0
            except ZeroDivisionError as error: errors.append(error)
        def keep(): batch = block(); check()""",
    ),
    "failed_futures": (
        "futures",
        """
        import concurrent.futures
        pool, futures = concurrent.futures.ThreadPoolExecutor(1), []
        def decode():
            image = block()
            try: 1 / 0
            except ZeroDivisionError as error: raise ValueError from error
        def keep(): futures.append(pool.submit(decode)); futures[-1].exception()""",
    ),
    "unnamed_logger": (
        'logging.getLogger("trainer").handlers[*].buffer',
        """
        import logging.handlers
        logging.getLogger("trainer").addHandler(logging.handlers.MemoryHandler(10))
        def fail(batch): raise ValueError
        def keep():
            try: fail(block())
            except ValueError: logging.getLogger("trainer").exception("skipped")""",
    ),
    "tasks_that_never_end": (
        "asyncio.all_tasks()",
        """
        import asyncio
        loop = asyncio.new_event_loop()
        async def upload(batch): await asyncio.sleep(3600)
        async def report(): await upload(block())
        def keep(): loop.create_task(report()); loop.run_until_complete(asyncio.sleep(0))""",
    ),
    "exit_handlers": (
        "keep.<locals>.save",
        """
        import atexit
        def keep():
            state = block()
            def save(): return state
            atexit.register(save)""",
    ),
}
HOOKS = {
    "keep.<locals>.<lambda>": "mask = block(); weight.register_hook(lambda grad: grad * mask[0])",
    "scale": "weight.register_hook(functools.partial(scale, block()))",
    "Clipper.clip": "weight.register_hook(Clipper().clip)",
    "Clipper": "weight.register_hook(Clipper())",
    "make.<locals>.hook": "weight.register_hook(make(block()))",
}
BLOCK = f"""{CLOSE}
        import functools, itertools
        def block(): return np.ones(2**13)"""


def _growing(path):
    return f"""
        for _ in range(4):
            for _ in range(256): keep()
            take_snapshot()
        close(sizes()[{path!r}], 66, error=0.15)
    """


@pytest.mark.parametrize("name", KEEPS)
def test_the_holder_has_a_known_name_and_all_its_bytes(name):
    path, code = KEEPS[name]
    shown = f"callback({path})" if name == "exit_handlers" else path
    assert list(run(BLOCK + code + _growing(path))) == [shown]


@pytest.mark.parametrize("path", HOOKS)
def test_hooks_that_paddle_holds_are_named_with_their_line(paddle_process, path):
    code = f"""{BLOCK}
        import paddle
        weight = paddle.ones([1]); weight.stop_gradient = False
        def scale(mask, grad): return grad
        def make(mask):
            def hook(grad): return grad * mask[0]
            return hook
        class Clipper:
            def __init__(self): self.mask = block()
            def clip(self, grad): return grad
            def __call__(self, grad): return grad
        def keep(): {HOOKS[path]}{_growing(path)}"""
    ((found, holder),) = run(code, paddle_process).items()
    assert (found, holder["category"]) == (f"callback({path})", "hook")
    assert [site["frame"]["line"] for site in holder["keepers"]] == [line_of("def keep", code)]


def test_closures_beyond_the_sample_of_a_list_are_not_taken_for_hooks():
    found = run(f"""{BLOCK}
        later = []
        def keep(): mask = block(); later.append(lambda: mask){_growing("later")}""")
    assert list(found) == ["later"]


def test_a_variable_of_a_coroutine_has_one_name_whichever_task_is_running():
    found = run("""
        import asyncio
        class Server:
            def __init__(self): self.finished = []
            async def handle(self, looks):
                if looks: take_snapshot()
                return np.ones(2**17)
        async def serve():
            server = Server()
            for number in range(6):
                task = asyncio.create_task(server.handle(looks=number % 2))
                server.finished.append(task); await task; del task
                if not number % 2: take_snapshot()
            await asyncio.sleep(0)
            assert 6 * MIB < sizes()["server.finished"] < 6.1 * MIB
        asyncio.run(serve())
    """)
    assert [(path, holder["function"]) for path, holder in found.items()] == [("server.finished", "serve")]


def test_a_variable_of_a_coroutine_keeps_its_name_while_the_event_loop_runs():
    found = run("""
        import asyncio
        class Server:
            def __init__(self): self.sessions = []
            async def handle(self):
                self.sessions.append(np.ones(2**17))
                await asyncio.sleep(0.01)
            async def serve(self):
                for _ in range(4):
                    asyncio.get_running_loop().call_later(0.001, take_snapshot)
                    await asyncio.gather(self.handle(), self.handle())
        asyncio.run(Server().serve())
    """)
    assert [(path, holder["function"]) for path, holder in found.items()] == [("self.sessions", "serve")]


def test_figures_count_their_pixels_once(paddle_process):
    run(
        f"""{CLOSE}
        import matplotlib.pyplot as plt
        from snapshots import USUAL, HeapSnapshot, UserCode
        plt.switch_backend("agg")
        for _ in range(3): last = plt.figure(figsize=(8, 8), dpi=128); last.canvas.draw()
        found = sizes()
        close(found["pyplot"], 8), close(found["last"], 4)
        with HeapSnapshot(UserCode.of_this_process({{}}), USUAL, 0, False) as snapshot:
            snapshot.take(watched=[("matplotlib._pylab_helpers", "Gcf")])
            assert not [node.path for node in snapshot.nodes if ".figs" in node.path and node.items]
    """,
        paddle_process,
    )


def test_a_recording_finds_hooks_on_a_parameter(paddle_process):
    code = paced("""
        def damp(mask):
            def scale(grad): return None if mask[0] else grad
            model[0].weight.register_hook(scale)
        model[2].bias.register_hook(lambda grad: grad)
        for step in range(250):
            damp(np.ones(2**16))
            paced_step()
    """)
    top = paddle_process.profile(code)["suspects"][0]
    assert (top["holder"], top["kind"]) == ("callback(damp.<locals>.scale)", "hook")
    assert top["kept_at"]["line"] == line_of("register_hook(scale)", code)
