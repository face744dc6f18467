"""AI Studio's conditions, rebuilt from what its users have published. This is not the site itself."""

import json
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.lab import running_lab
from tests.installed.environments import CHECKOUT, OLDEST
from tests.session.live.test_widget import LEAKING_CELL, SET_UP, let_it_end
from tests.support import paced, succeed, write_script

ADD_LIBRARIES = "import os, sys\nsys.path.append(os.path.expanduser('~/external-libraries'))"
INSTALLING_CELL = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/guide/ai-studio.zh-CN.md").read_text(), re.S)[0]
PRINT_RUN = "import json, paddlemem\nprint(json.dumps(paddlemem.load('脚本').to_dict()))"
SCRIPT = paced("缓存 = []\nfor _ in range(200):\n    paced_step()\n    缓存.append(np.ones(2**16))\n")


@pytest.mark.timeout(900)
def test_the_live_view_a_script_and_the_report_work_in_chinese(page, tmp_path, environments):
    python, home = environments.python("ai-studio", "3.10", "jupyterlab==3.*", "pip", *OLDEST), tmp_path / "aistudio"
    home.mkdir()
    shutil.copy(environments.wheel(), home)
    write_script(SCRIPT, home / "训练.py")
    variables = {"HOME": str(home), "PADDLEMEM_LANG": "", "LANG": "en_US.UTF-8"}
    with running_lab(page, home, "--ServerApp.base_url=/zone/user/7/9/", python=python, variables=variables) as lab:
        lab.create("main.ipynb", INSTALLING_CELL, SET_UP, "%%paddlemem -o 脚本\n!python 训练.py", LEAKING_CELL)
        assert page.evaluate("[typeof requirejs, jupyterapp.version[0]]") == ["undefined", "3"]
        assert not [name for name in page.evaluate("jupyterapp.listPlugins()") if "widgets" in name]
        lab.command("notebook:run-all-cells")

        script, cell = page.locator(".jp-CodeCell").nth(2), page.locator(".jp-CodeCell").nth(3)
        expect(script.locator(".pm-foot")).to_contain_text("脚本/report.html", timeout=400_000)  # after the install
        expect(script.locator(".pm-suspects")).to_contain_text("缓存.append")
        expect(cell.locator(".pm-verdict")).to_contain_text("每步")
        expect(cell.locator(".pm-suspects")).to_contain_text("Cell 4:5")
        image = cell.locator(".pm-chart img")
        expect(image).to_be_visible()
        expect(image).not_to_have_attribute("src", image.get_attribute("src"))
        let_it_end(lab)
        assert "widget" not in cell.inner_text().lower()

    found = json.loads(succeed(python, "-c", f"{ADD_LIBRARIES}\n{PRINT_RUN}", cwd=home, env=variables).stdout)
    assert (found["notes"], found["versions"]["paddle"]) == ([], "2.6.2")
    assert found["suspects"][0]["allocated_at"]["file"] == "训练.py"
    page.goto(Path(home, "脚本/report.html").as_uri())
    expect(page.locator(".js-plotly-plot").first).to_be_visible()
    expect(page.locator(".pm-verdict")).to_contain_text("内存泄漏")
