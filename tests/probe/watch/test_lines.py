"""The line that is reported for a holder, in whole profiles."""

import pytest

from tests.probe.watch.scripts import LIBRARY, holders, marked_lines, observed_lines, store_sites, training
from tests.support import line_of


def assert_marked_lines_are_observed(paddle_process, code, **options):
    code = training(code)
    expected = marked_lines(code)
    output = paddle_process.profile(code.replace("PATHS", f"*{list(expected)}"), **options)["stdout"]
    assert observed_lines() == expected
    return output


@pytest.mark.parametrize("with_memray", [True, False])
def test_a_store_is_found_at_any_depth_and_under_any_name(paddle_process, with_memray):
    code = """
        import board
        deep, aliased, groups, logger = [], {}, {0: [], 1: []}, board.Board()
        def put(into, value):
            into.insert(0, value)  # keeps deep
            return len(into)
        def outer(): return (lambda value: put(deep, value))(block())
        def fill():
            for members in groups.values():
                members.append(block())  # keeps groups[*]
        def never_called(): deep.append(block())
        remember = aliased.__setitem__
        for step in until_observed(PATHS):
            paced_step()
            outer()
            remember(step, block())  # keeps aliased
            fill()
            logger.log(block())  # keeps logger._rows
        assert not hooks()
    """
    assert_marked_lines_are_observed(paddle_process, code, lines=with_memray)
    sites = store_sites()
    library = sites["logger._rows"].library_frame
    assert (library.file, library.line) == ("board.py", line_of("# in the library", LIBRARY))
    assert sites["deep"].library_frame is None
    assert [frame.function for frame in sites["deep"].callers][-2:] == ["outer", "<lambda>"]


def test_a_variable_that_is_bound_anew_is_followed(paddle_process):
    code = """
        class Results:
            table = np.empty(0)
            def add(self, rows):
                joined = np.concatenate([self.table, rows])
                self.table = joined  # keeps results.table
        results, text, features = Results(), "", paddle.zeros([2**14])
        def main():
            global text, features
            rows, total = np.empty(0), 0
            for step in until_observed(PATHS):
                paced_step()
                results.add(block())
                text += "x" * 2**17  # keeps text
                rows = np.concatenate([rows, block()])  # keeps rows
                features = paddle.concat([features, paddle.ones([2**15])])  # keeps features
                total = total + side(paddle.ones([512, 64])).tanh().sum()  # keeps total
        side = paddle.nn.Linear(64, 64)
        main()
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_a_store_in_another_thread_is_found(paddle_process):
    code = """
        import concurrent.futures, io, queue, threading
        stream, pooled, brief, jobs = io.BytesIO(), [], [], queue.Queue()
        def write(sink):
            while (value := jobs.get()) is not None:
                sink.write(value)  # keeps stream
        def spin():
            while running:
                sum(range(50_000))
                time.sleep(0.001)
        def in_pool(into):
            into.append(block())  # keeps pooled
        def in_new_thread(into):
            into.append(block())  # keeps brief
        running, pool = True, concurrent.futures.ThreadPoolExecutor(2)
        threading.Thread(target=write, args=(stream,)).start()
        threading.Thread(target=spin).start()
        for step in until_observed(PATHS):
            jobs.put(block())
            pool.submit(in_pool, pooled)
            threading.Thread(target=in_new_thread, args=(brief,)).start()
            paced_step()
        running = False
        jobs.put(None)
        assert not pool.submit(hooks).result()
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_a_store_in_a_coroutine_is_found(paddle_process):
    code = """
        import asyncio
        replies, called_back = [], []
        def callback(into):
            into.append(block())  # keeps called_back
        async def fetch():
            await asyncio.sleep(0)
            return block()
        async def collect(into):
            into.append(await fetch())  # keeps replies
            await asyncio.sleep(0)
        async def main():
            backlog = asyncio.Queue()
            for step in until_observed(PATHS):
                paced_step()
                asyncio.get_running_loop().call_soon(callback, called_back)
                await asyncio.gather(collect(replies), fetch())
                await backlog.put(block())  # keeps backlog
        asyncio.run(main())
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_a_store_in_a_rare_phase_is_found(paddle_process):
    code = """
        scores, samples = [], []
        def evaluate(into):
            model.eval()
            with paddle.no_grad():
                model(paddle.ones([4, 64]))
                into.append(np.ones(2**18))  # keeps scores
            model.train()
        def now_and_then(into):
            into.append(np.ones(2**18))  # keeps samples
        for step in until_observed(PATHS, most=900):
            paced_step()
            if step % 25 == 24:
                evaluate(scores)
            if step % 30 == 7:
                now_and_then(samples)
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_a_rare_large_store_comes_before_a_frequent_small_one(paddle_process):
    code = """
        history = []
        for step in range(300):
            paced_step()
            history.append(step / 2)
            if step % 20 == 19:
                history.append(np.ones(2**18))  # keeps history
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_a_bound_is_read_around_the_line_that_was_seen(paddle_process):
    code = """
        recent = []
        def push(into, value):
            into.append(value)  # keeps recent
            if len(into) > 700:
                into.pop(0)
        for step in until_observed(PATHS):
            paced_step()
            push(recent, block())
    """
    assert_marked_lines_are_observed(paddle_process, code)
    assert holders()["recent"].bound == 700


def test_a_store_in_a_worker_is_found(paddle_process):
    code = """
        def remember(table, key):
            table[key] = np.ones(2**15)  # keeps dataset.cache
        class Samples(paddle.io.Dataset):
            def __init__(self): self.cache = {}
            def __len__(self): return 600
            def __getitem__(self, index):
                remember(self.cache, index)
                return np.ones(64, "float32")
        for batch in paddle.io.DataLoader(Samples(), batch_size=4, num_workers=2):
            paced_step(batch)
    """
    assert_marked_lines_are_observed(paddle_process, code)


def test_figures_threads_and_hooks_have_the_line_that_made_them(paddle_process):
    code = """
        import threading, matplotlib
        matplotlib.use("Agg")
        matplotlib.rcParams["figure.max_open_warning"] = 0
        from matplotlib.pyplot import figure as new_page
        done, layer = threading.Event(), paddle.nn.Linear(2, 2)
        def wait(value): done.wait()
        for step in until_observed(PATHS, most=200):
            paced_step()
            page = new_page(figsize=(3, 3))  # keeps pyplot
            page.canvas.draw()
            waiting = threading.Thread(target=wait, args=(block(),))
            waiting.start()  # keeps Thread(wait)
            hook = layer.register_forward_post_hook(lambda *_, x=block(): None)  # keeps layer._forward_post_hooks
        done.set()
    """
    assert_marked_lines_are_observed(paddle_process, code)
    assert not any(holder.is_emptied for holder in holders().values())
