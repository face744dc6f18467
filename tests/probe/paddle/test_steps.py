"""Steps and phases on real Paddle. One process profiles every style of loop, since importing Paddle is slow."""

import json
from pathlib import Path

from tests.support import run_python, with_model

STYLES = with_model("""
import json, paddlemem
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run

class Rows(paddle.io.Dataset):
    def __len__(self): return 20
    def __getitem__(self, index): return np.ones(64, "float32"), np.int64(index % 4)

def loader(**settings):
    return paddle.io.DataLoader(Rows(), batch_size=4, **settings)

def by_hand():
    for epoch in range(2):
        model.train()
        for x, _ in loader(num_workers=2):
            train_step(x)
        model.eval()
        with paddle.no_grad():
            for x, _ in loader():
                model(x)
        paddle.save(model.state_dict(), "model.pdparams")
    model.train()

def evaluation_without_eval_mode():
    for epoch in range(3):
        for x, _ in loader():
            train_step(x)
        for x, _ in loader():
            model(x)

def frozen_layer():
    for _ in range(7):
        model.train(); model[0].eval()
        train_step()

def accumulation():
    for _ in range(3):
        for _ in range(4):
            model(paddle.ones([2, 64])).mean().backward()
        optimizer.step()

def fit():
    trainer = paddle.Model(model)
    trainer.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    trainer.fit(Rows(), Rows(), batch_size=4, epochs=3, verbose=0, save_dir="fit")

def amp():
    scaler = paddle.amp.GradScaler()
    by_step = lambda loss: (scaler.step(optimizer), scaler.update())
    for finish in (by_step, lambda loss: scaler.minimize(optimizer, loss)) * 3:
        with paddle.amp.auto_cast():
            loss = scaler.scale(model(paddle.ones([2, 64])).mean())
        loss.backward(); finish(loss); optimizer.clear_grad()

def two_optimizers():
    second = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    for _ in range(15):
        train_step(); second.step()

def optimizer_replaced():
    class Own(paddle.optimizer.SGD):
        def step(self): pass
    train_step()
    own = Own(0.1, parameters=model.parameters())
    for _ in range(14):
        own.step()

def settled():
    # Late in a run, when most steps are only counted.
    from paddlemem.probe.probe import Probe
    second = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    rows = paddle.io.DataLoader(Rows(), batch_size=1)
    for epoch in range(30):
        Probe.active.state.clock.busy_s += 100 * (epoch == 1)
        for index, (x, _) in enumerate(rows):
            model(x).mean().backward()
            if index % 2: optimizer.step(); optimizer.clear_grad()
            if index == 11: second.step()
        if 26 <= epoch < 29:
            for x, _ in loader():
                model(x)
    paddle.save(model.state_dict(), "model.pdparams")
    for _ in range(7): train_step()

def batches_only():
    for _ in loader():
        pass

def predictor():
    exported = paddle.nn.Linear(64, 4)
    paddle.jit.save(exported, "net", input_spec=[paddle.static.InputSpec([1, 64])])
    import os
    config = paddle.inference.Config("net.json" if os.path.exists("net.json") else "net.pdmodel", "net.pdiparams")
    engine = paddle.inference.create_predictor(config)
    for _ in range(9):
        engine.get_input_handle(engine.get_input_names()[0]).copy_from_cpu(np.ones((1, 64), "float32"))
        engine.run()

def static():
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        loss = paddle.mean(paddle.static.nn.fc(paddle.static.data("x", [2, 8]), 1))
        paddle.optimizer.SGD(0.01).minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(startup)
    for _ in range(8):
        executor.run(main, feed={"x": np.ones((2, 8), "float32")}, fetch_list=[loss])

found = {}
for style in (by_hand, evaluation_without_eval_mode, frozen_layer, accumulation, fit, amp, two_optimizers,
              optimizer_replaced, settled, batches_only, predictor, static):
    with paddlemem.profile(view="none", lines=False) as run:
        style()
    report = run.to_dict()
    assert not report["notes"], report["notes"]
    epochs = read_run(RunFolder.open(run.path)).processes[0].readings[-1].epochs
    counts = {phase: totals["count"] for phase, totals in report["phases"].items()}
    found[style.__name__] = {"steps": run.steps, "epochs": epochs, **counts}
json.dump(found, open("found.json", "w"))
""")


def trained(steps, **others):
    return {"steps": steps, "epochs": 0, "forward": steps, "backward": steps, "optimizer": steps, **others}


EXPECTED = {
    "by_hand": trained(10, epochs=2, data=20, evaluation=2, checkpoint=2),
    "evaluation_without_eval_mode": trained(15, epochs=3, data=30, evaluation=3),
    "frozen_layer": trained(7),
    "accumulation": trained(3, forward=12, backward=12),
    "fit": trained(15, epochs=3, data=30, evaluation=3, checkpoint=8),
    "amp": trained(6),
    "two_optimizers": trained(15, optimizer=30),
    "optimizer_replaced": trained(15, forward=1, backward=1),
    "settled": trained(307, epochs=30, data=615, forward=607, backward=607, optimizer=337, evaluation=3, checkpoint=1),
    "batches_only": {"steps": 5, "epochs": 1, "data": 5},
    "predictor": {"steps": 9, "epochs": 0, "forward": 9, "checkpoint": 1},
    "static": {"steps": 8, "epochs": 0, "program": 8},
}


def test_steps_and_phases_are_found_in_every_style_of_loop():
    run_python(STYLES)
    assert json.loads(Path("found.json").read_text()) == EXPECTED
