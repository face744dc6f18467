"""About two minutes of PaddleDetection's trainer, with an evaluation and a checkpoint after each short epoch."""

import json
import time
from pathlib import Path

from unseen.suites import detection

detection.EPOCHS = 28
started_s = time.monotonic()
detection.main("healthy")
Path("timing.json").write_text(json.dumps({"marks": [(0, 0), (time.monotonic() - started_s, detection.EPOCHS)]}))
