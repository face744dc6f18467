"""The JupyterLab extension, from the installed wheel."""

import json
import os
import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.axe import serious_faults
from tests.browser.lab import running_lab
from tests.core.run.samples import RELEASED, copy_of_sample
from tests.support import MIB, SMALL_MODEL, report, wait_until

SET_UP = f"import os, time\n{SMALL_MODEL}open('kernel', 'w').write(str(os.getpid()));"
KEEPS = "kept.append(np.ones(2**14))"
# It goes on until the test lets it end, and leaks 750 MiB at the most. Growth through epochs is called a leak soonest.
LEAK = f"""kept, loader = [], paddle.io.DataLoader(paddle.io.TensorDataset([paddle.zeros([30, 1])]))
for epoch in range(200):
    for batch in loader:
        train_step()
        {KEEPS}
        time.sleep(0.03)
    if os.path.exists("enough"):
        break"""
PADDING = "\n" * 200
EXECUTE = """code => {
    jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code, store_history: false });
}"""
CURSOR = """() => {
    const { content, context } = window.jupyterapp.shell.currentWidget;
    const editor = content.editor ?? content.activeCell?.editor;
    return editor && [context.path, editor.getLine(editor.getCursorPosition().line).trim()];
}"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def installed(page, tmp_path, environments):
    def installed(*flags, **settings):
        return running_lab(page, tmp_path, *flags, python=environments.newest(), **settings)

    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield installed
    assert not [stack for stack in errors if "extensions/paddlemem" in (stack or "")]


def set_up(lab, name, *cells):
    """Runs the first cell, and selects the next."""
    lab.create(name, SET_UP, *cells)
    lab.command("notebook:run-cell-and-select-next")
    pid = wait_until(lambda: "".join(path.read_text() for path in lab.folder.rglob("kernel")))
    wait_until(lambda: not lab.is_busy())
    return psutil.Process(int(pid))


def expect_cursor(page, path, line):
    wait_until(lambda: page.evaluate(CURSOR) == [path, line])


def test_a_busy_kernels_run_is_listed_marked_and_opened(installed, page, tmp_path):
    copy_of_sample(tmp_path / "earlier", started_unix_s=4e9)
    with installed() as lab:
        set_up(lab, "leak.ipynb", LEAK, "for _ in range(40): train_step()")
        page.evaluate(EXECUTE, "while not os.path.exists('typing'): time.sleep(0.1)")
        page.locator(".jp-Cell.jp-mod-active [data-command='paddlemem:profile-cell']").click()
        page.locator(".jp-Cell .cm-content").last.click()
        (tmp_path / "typing").touch()
        wait_until(lab.is_busy)
        page.keyboard.type("  # added")
        expect(page.locator(".jp-Cell .cm-content").last).to_contain_text("# added")
        lab.command("paddlemem:show-runs")

        live = page.locator(".pm-lab-run").first
        expect(live.locator(".pm-lab-live")).to_be_visible()
        expect(live).to_contain_text("leak.ipynb · cell 2")
        expect(live.locator(".pm-lab-badge")).to_have_text("Leak")
        expect(live).to_contain_text(re.compile(r"\d (min|h) to the limit"))
        expect(live.locator(".pm-lab-chart")).to_be_visible()
        expect(page.locator(".pm-lab-run").last).to_contain_text("train")
        expect(page.locator("#jp-main-statusbar .pm-lab-status")).to_contain_text("Leak")
        expect(page.locator(".pm-lab-leak")).to_have_text(KEEPS)
        expect(page.locator(".pm-lab-leak")).to_have_attribute("data-leak", re.compile("kept"))

        live.locator(".pm-lab-open").click()
        frame = page.frame_locator(".pm-lab-report iframe")
        expect(frame.locator(".pm-verdict")).to_contain_text("Leaking")
        expect(frame.locator(".js-plotly-plot").first).to_be_visible()
        expect(page.locator("#jp-main-statusbar .pm-lab-status")).to_have_text("")
        frame.locator(".pm-suspects .pm-place").first.click()
        expect_cursor(page, "leak.ipynb", KEEPS)
        for suspect in (live.locator(".pm-lab-suspect"), page.locator(".jp-Notebook .pm-suspects .pm-place")):
            page.evaluate("window.jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
            suspect.first.click()
            expect_cursor(page, "leak.ipynb", KEEPS)

        assert lab.is_busy()
        (tmp_path / "enough").touch()
        expect(page.locator(".pm-lab-live")).to_have_count(0)
        lab.save()
        assert "".join(json.loads((tmp_path / "leak.ipynb").read_text())["cells"][1]["source"]) == LEAK
        page.evaluate("window.jupyterapp.shell.currentWidget.content.activeCellIndex = 2")
        lab.command("paddlemem:profile-cell")
        expect(page.locator(".pm-lab-badge[data-state=stable]").first).to_be_visible()
        page.locator(".pm-lab-leak").click(position={"x": 80, "y": 5})
        page.keyboard.type("# ")
        expect(page.locator(".pm-lab-leak")).to_have_count(0)
        expect(page.locator(".Toastify__toast--error, .jp-Notification-Toast-error")).to_have_count(0)


def test_the_palette_profiles_a_script_whose_line_is_marked_in_its_file(installed, page, tmp_path):
    (tmp_path / "项目").mkdir()
    (tmp_path / "项目/训练.py").write_text(
        PADDING + f"import os, time\n{SMALL_MODEL}{LEAK}".replace("kept", "缓存") + PADDING
    )
    keeps = KEEPS.replace("kept", "缓存")
    with installed() as lab:
        lab.create("项目/笔记本.ipynb", "!python 训练.py")
        lab.command("apputils:activate-command-palette")
        page.locator(".lm-CommandPalette-input").fill("Profile Cell's Memory")
        page.locator(".lm-CommandPalette-item", has_text="Profile Cell's Memory").click()
        lab.command("paddlemem:show-runs")

        page.locator(".pm-lab-suspect", has_text="缓存").click(timeout=90_000)
        expect_cursor(page, "项目/训练.py", keeps)
        expect(page.locator(".jp-FileEditor .pm-lab-leak")).to_have_text(keeps)
        wait_until(lambda: abs(page.locator(".jp-FileEditor .pm-lab-leak").bounding_box()["y"] - 700) < 150)
        (tmp_path / "项目/enough").touch()
        expect(page.locator(".pm-lab-live")).to_have_count(0)


def test_a_near_limit_and_the_kernels_death_are_told_in_chinese_under_a_prefix(installed, page, tmp_path):
    with installed("--ServerApp.base_url=/zone/user/7/", variables={"PADDLEMEM_LANG": "zh"}) as lab:
        kernel = set_up(lab, "训练.ipynb", "%load_ext paddlemem", "")
        limit_bytes = kernel.memory_full_info().pss + 500 * MIB
        # Once warned, the test lets it pass the limit at once.
        cell = (
            f"%%paddlemem --limit {limit_bytes}\n{LEAK}\nkept += [np.ones(2**18) for _ in range(300)]; time.sleep(90)"
        )
        page.evaluate("text => jupyterapp.shell.currentWidget.model.cells.get(2).sharedModel.setSource(text)", cell)
        lab.command("notebook:run-all-below")
        warning = page.locator(".Toastify__toast", has_text="的内存即将耗尽")
        expect(warning).to_contain_text("训练.ipynb")
        expect(warning).not_to_have_text(warning.text_content())  # it follows the forecast

        (tmp_path / "enough").touch()
        (run,) = tmp_path.glob("paddlemem-runs/*")
        wait_until(lambda: report(run)["peak_bytes"] > limit_bytes)
        os.kill(kernel.pid, signal.SIGKILL)
        page.locator(".jp-Dialog button.jp-mod-accept").click(timeout=90_000)  # Jupyter's own, on the restart
        post_mortem = page.locator(".Toastify__toast", has_text="内存不足")
        expect(post_mortem).not_to_contain_text("…")
        post_mortem.get_by_text("查看崩溃分析").click(timeout=90_000)
        expect(page.frame_locator(".pm-lab-report iframe").locator(".pm-crash")).to_contain_text("内存不足")
        expect(warning).to_have_count(0)
        expect(page.locator(".jp-Notebook .pm-crash")).to_contain_text("内存不足")
        lab.command("paddlemem:show-runs")
        expect(page.locator(".pm-lab-panel")).to_contain_text("内存分析记录")
        expect(page.locator(".pm-lab-badge[data-state=crash]").first).to_contain_text("内存不足")


def test_a_death_while_the_page_was_closed_is_shown_in_its_cell_and_told_once(installed, page, tmp_path):
    with installed() as lab:
        kernel = set_up(lab, "long.ipynb", "%load_ext paddlemem", f"%%paddlemem -o run\n{LEAK}")
        lab.command("notebook:run-all-below")
        expect(page.locator(".jp-Notebook .pm-verdict")).to_be_visible()
        lab.save()
        page.goto("about:blank")
        os.kill(kernel.pid, signal.SIGKILL)
        wait_until((tmp_path / "run/report.html").exists)

        for notifications in (1, 0):
            lab.open("long.ipynb")
            expect(page.locator(".jp-Notebook .pm-crash")).to_have_count(1)
            expect(page.locator(".jp-Notebook")).not_to_contain_text("If this stops changing")
            expect(page.locator(".jp-Notebook .pm-chart img")).to_be_visible()
            expect(page.locator(".pm-lab-status .pm-lab-badge[data-state=crash]")).to_be_visible()
            expect(page.get_by_text("Open post-mortem")).to_have_count(notifications)
            wait_until((tmp_path / "run/.seen").exists)
            lab.save()


def test_runs_are_searched_named_compared_and_deleted_in_an_accessible_panel(installed, page, tmp_path):
    for start, name in enumerate(("finished", "advice", "killed")):
        copy_of_sample(tmp_path / name, RELEASED[name], name=name, started_unix_s=1e9 + start)
    with installed() as lab:
        page.goto(f"{lab.server.url}lab?token={lab.server.token}")
        page.locator(".lm-TabBar-tab[data-id=paddlemem-runs]").click()
        panel, dialog = page.locator(".pm-lab-panel"), page.locator(".jp-Dialog")
        expect(panel.locator(".pm-lab-chart")).to_have_count(3)
        size_bytes = sum(file.stat().st_size for file in tmp_path.glob("[!.]*/*"))
        expect(panel.locator(".pm-lab-disk")).to_have_text(f"{size_bytes / 1024:.0f} KiB on disk")

        panel.get_by_role("searchbox").fill("out of ram")
        expect(panel.locator(".pm-lab-name")).to_have_text(["killed"])
        panel.get_by_role("button", name="Rename").click()
        dialog.get_by_role("textbox").fill("第一次")
        dialog.get_by_role("button", name="Rename").click()
        panel.get_by_role("searchbox").fill("")
        expect(panel.locator(".pm-lab-name")).to_have_text(["第一次", "advice", "finished"])
        assert report(tmp_path / "killed")["name"] == "第一次"

        panel.get_by_label("第一次").check()
        expect(panel.get_by_role("button", name="Compare")).to_be_disabled()
        panel.get_by_label("finished").check()
        assert serious_faults(page, ".pm-lab-panel") == []
        panel.get_by_role("button", name="Compare").click()
        expect(page.frame_locator(".pm-lab-report iframe").locator("h1")).to_contain_text("finished → 第一次")

        (tmp_path / "finished/best.pdparams").touch()
        for answer in ("Cancel", "Delete"):
            assert (tmp_path / "killed").exists()
            panel.get_by_role("button", name="Delete").click()
            expect(dialog.locator("li")).to_have_text(["finished", "killed"])
            dialog.get_by_role("button", name=answer).click()
        expect(dialog).to_contain_text("best.pdparams")
        dialog.get_by_role("button", name="Close").first.click()
        expect(panel.locator(".pm-lab-name")).to_have_text(["advice", "finished"])
        assert not (tmp_path / "killed").exists()

        lab.command("apputils:change-theme", theme="JupyterLab Dark")
        expect(page.locator("body[data-jp-theme-light=false]")).to_be_attached()
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        assert serious_faults(page, ".pm-lab-panel") == []


def test_nothing_in_a_run_folder_runs_script_with_the_servers_rights(installed, page, tmp_path):
    markup = '</script><img src=x onerror="top.planted = 1">'
    folder = copy_of_sample(tmp_path / "<img src=x onerror=planted=1>", name=markup)
    (folder / "report.html").write_text(markup)
    with installed() as lab:
        page.goto(f"{lab.server.url}lab?token={lab.server.token}")
        page.locator(".lm-TabBar-tab[data-id=paddlemem-runs]").click(timeout=90_000)
        expect(page.locator(".pm-lab-name")).to_have_text(markup)
        page.locator(".pm-lab-open").click()
        expect(page.frame_locator(".pm-lab-report iframe").locator(".js-plotly-plot").first).to_be_visible()
        assert page.evaluate("window.planted") is None

        alone = page.context.new_page()
        alone.goto(f"{lab.server.url}paddlemem/report?path={folder.name}")
        expect(alone.locator(".pm-verdict")).to_be_visible()
        for frame in (page.frame("paddlemem"), alone.main_frame):
            assert frame.evaluate("window.origin") == "null"
            assert frame.evaluate("() => { try { return document.cookie } catch (e) { return e.name } }") == (
                "SecurityError"
            )


def test_notebook_7_has_the_button_status_mark_and_panel(installed, page, tmp_path):
    with installed(app="notebook") as lab:
        set_up(lab, "leak.ipynb", LEAK)
        page.locator(".jp-Cell.jp-mod-active [data-command='paddlemem:profile-cell']").click()
        expect(page.locator(".pm-lab-status")).to_contain_text("Leak")
        expect(page.locator(".pm-lab-leak")).to_have_text(KEEPS)
        (tmp_path / "enough").touch()
        lab.command("paddlemem:show-runs")
        page.locator(".pm-lab-suspect").click()
        expect_cursor(page, "leak.ipynb", KEEPS)
        with page.context.expect_page() as opened:
            page.locator(".pm-lab-open").click()
        expect(opened.value.locator(".pm-verdict")).to_contain_text("Leaking")
