"""What a program can notice while it is watched. Most need no Paddle, and arm the watchpoint by hand."""

import os
import textwrap

import pytest

from tests.probe.watch.scripts import holders, install, marked_lines, observed_lines, training
from tests.support import run_python


def run_watched(code):
    path = os.pathsep.join(filter(None, [str(install()), os.environ.get("PYTHONPATH")]))
    script = "import gc, sys, threading, time, weakref\nfrom watching import *\n" + textwrap.dedent(code)
    done = run_python(script, env={**os.environ, "PYTHONPATH": path})
    assert not done.stderr
    return done.stdout


def test_no_object_lives_longer():
    run_watched("""
        gc.disable()
        class Large: pass
        class Kept(list): pass

        def deletes_a_local():
            kept, large = Kept(), Large()
            alive, watch = weakref.ref(large), Watch("kept")
            kept.append(Large())
            item, holder = weakref.ref(kept[0]), weakref.ref(kept)
            del large
            assert not alive()
            kept.clear()
            assert not item()
            del kept
            assert not holder()
            assert watch.stop() == ["kept.append(Large())"]
        deletes_a_local()

        def leaves(how):
            global watch, alive
            kept, large = [], Large()
            alive, watch = weakref.ref(large), Watch("kept")
            if how == "raise":
                raise KeyError
        leaves("return")
        assert not alive() and watch.point.is_armed
        watch.stop()
        try:
            leaves("raise")
        except KeyError:
            pass
        assert not alive() and watch.point.is_armed
        watch.stop()

        def batches():
            global watch, alive
            kept, large = [], Large()
            alive, watch = weakref.ref(large), Watch("kept")
            while True:
                yield
                kept.append(1)
        generator = batches()
        next(generator); next(generator)
        del generator
        assert not alive()
        assert watch.stop() == ["kept.append(1)"]
    """)


def test_no_variable_is_written_back():
    run_watched("""
        def main():
            kept, count, is_running = [], 0, True
            def counts():
                nonlocal count
                for _ in range(20_000):
                    count += 1
            def reads():
                while is_running:
                    kept.append(count)
            own = locals()
            own["count"] = -1
            sys.setswitchinterval(1e-5)
            watch = Watch("kept")
            threads = [threading.Thread(target=reads), threading.Thread(target=counts)]
            for thread in threads:
                thread.start()
            threads[1].join()
            is_running = False
            threads[0].join()
            assert watch.stop()[0] == "kept.append(count)"
            assert count == 20_000 and kept == sorted(kept) and kept[0] >= 0
            assert sys.version_info >= (3, 13) or own["count"] == -1
            assert round(sys.getswitchinterval(), 5) == 1e-5 and gc.isenabled()
        main()
    """)


def test_none_of_the_holders_methods_is_called():
    run_watched("""
        called = []
        def noting(name):
            return lambda self, *arguments: called.append(name) or getattr(dict, name)(self, *arguments)
        names = "__len__", "__iter__", "__reversed__", "__getattribute__", "__getitem__", "__eq__", "__sizeof__"
        Table = type("Table", (dict,), {name: noting(name) for name in names})
        kept = Table()
        watch = Watch("kept")
        kept[0] = Table()
        assert watch.stop() == ["kept[0] = Table()"] and not called, called
    """)


def test_exceptions_and_signals_arrive_as_usual():
    run_watched("""
        import signal, traceback
        kept = []
        def fails():
            try:
                {}[0]
            except KeyError as error:
                kept.append(1)
                assert sys.exc_info()[1] is error
                raise ValueError
        def describe():
            try:
                fails()
            except ValueError:
                return traceback.format_exc()
        def recurses():
            kept.append(1)
            recurses()
        usual, watch = describe(), Watch("kept")
        assert describe() == usual
        try:
            recurses()
        except RecursionError:
            pass

        # Most of the time goes to the watchpoint, so that is where most of these are raised.
        for raised in (KeyboardInterrupt, ValueError, TimeoutError) * 20:
            def handler(*_):
                global was_raised
                was_raised = True
                raise raised
            def spins():
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                while not was_raised:
                    kept.append(1)
            signal.signal(signal.SIGALRM, handler)
            was_raised = False
            try:
                spins()
            except raised:
                continue
            sys.exit(f"{raised} was swallowed")
        kept.extend([1])
        assert "kept.extend([1])" in watch.stop()
    """)


def test_the_hooks_leave_every_thread_and_a_forked_child():
    run_watched("""
        import concurrent.futures
        kept = []
        earlier, later = concurrent.futures.ThreadPoolExecutor(1), concurrent.futures.ThreadPoolExecutor(1)
        assert not earlier.submit(hooks).result()
        watch = Watch("kept")
        assert hooks() and earlier.submit(hooks).result() and later.submit(hooks).result()
        saved = sys.gettrace()  # as doctest does
        watch.stop()
        sys.settrace(saved)
        assert not (hooks() or earlier.submit(hooks).result() or later.submit(hooks).result())
    """)


def test_it_turns_itself_off_once_it_has_cost_its_allowance():
    run_watched("""
        kept = []
        watch = Watch("kept", allowance_s=0.05)
        assert watch.has_started
        for _ in range(200_000):
            pass
        assert not watch.point.is_armed and not hooks()
    """)


@pytest.mark.parametrize("with_memray", [True, False])
def test_an_array_can_be_resized_in_place(paddle_process, with_memray):
    code = training("""
        def main():
            rows, watched = np.empty(0), 0
            for step in until_observed("rows"):
                paced_step()
                watched += is_armed()
                rows.resize(len(rows) + 2**15)  # keeps rows
            assert watched
        main()
    """)
    paddle_process.profile(code, lines=with_memray)
    assert observed_lines() == marked_lines(code)


def test_nothing_stays_in_a_forked_child_or_after_a_profile_that_ends_while_watching(paddle_process):
    paddle_process.run(
        training("""
        import os, paddlemem, sys, threading
        kept = []
        with paddlemem.profile("run", view="none"):
            for step in until_observed("kept"):
                paced_step()
                kept.append(block())
                if is_armed():
                    break
            assert hooks()
            if not (child := os.fork()):
                os._exit(len(hooks()))
            assert os.waitpid(child, 0)[1] == 0
        assert not hooks()
    """)
    )


@pytest.mark.parametrize("full_graph", [True, False])
def test_a_compiled_model_gives_the_same_losses_and_is_not_compiled_again(paddle_process, full_graph):
    code = training(f"""
        from paddle.jit.dy2static.program_translator import ProgramCache
        builds, build = [], ProgramCache._build_once
        ProgramCache._build_once = lambda *arguments: builds.append(step) or build(*arguments)
        kept, watched = [], 0
        def remember(value):
            kept.append(np.ones(2**15) * value.numpy().sum())  # keeps kept
        class Net(paddle.nn.Layer):
            def __init__(self):
                super().__init__()
                self.layers = model
            def forward(self, x):
                x = self.layers(x).tanh() * 2
                if not {full_graph}:
                    remember(x)  # breaks the graph
                return (x + 1).sin() * 2
        model = paddle.jit.to_static(Net(), full_graph={full_graph})
        for step in range(120):
            print(train_step())
            time.sleep(0.01)
            if {full_graph}:
                remember(paddle.ones([1]))
            watched += bool(hooks())
        print(builds)
        assert builds and bool(watched) == bool(Probe.active)
    """)
    assert paddle_process.profile(code)["stdout"] == paddle_process.run(code)
    # SOT's own copy of `remember` makes the store at the line of `def`, so there the line may be only a likely one.
    [site] = holders()["kept"].store_sites
    assert (site.frame.function, site.frame.line) == ("remember", marked_lines(code)["kept"])
    assert site.is_observed or not full_graph
    assert all(caller.function.strip("<>").isidentifier() for caller in site.callers)
