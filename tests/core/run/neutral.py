"""Takes this machine out of a run folder that is to be kept in the repository."""

import json
import re
import sys
from pathlib import Path

NEUTRAL_OWNER = "00000000-0000-0000-0000-000000000000pid:[0] 1 0"  # a boot id, a pid namespace, a pid and its start
_ABSOLUTE_PATH = re.compile(r"(?<![\w.\])<>*/-])/[A-Za-z][\w.-]*/[\w./-]*")


def neutral_files(folder, environment=sys.prefix, python=sys.base_prefix, checkout=Path(__file__).parents[3]):
    """The text of the manifest and of each journal, by name. The arguments say where the recording Python was."""
    manifest = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    places = {
        manifest["directory"]: "/srv/project/demo",
        str(environment): "/srv/env",
        str(Path(python, "lib")): "/srv/python/lib",
        str(checkout): "/srv/paddlemem",
        str(Path.home() / ".cache"): "/srv/cache",  # where to_static writes its code
    }
    manifest |= {"owner": NEUTRAL_OWNER, "machine": manifest["machine"] and "machine"}
    manifest["versions"]["system"] = manifest["versions"]["system"].split()[0]  # without the kernel's build
    files = {"run.json": json.dumps(manifest, separators=(",", ":")) + "\n"}
    files |= {path.name: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jsonl"))}

    # Longest first, since one place may lie inside another.
    stored = {json.dumps(place)[1:-1]: places[place] for place in sorted(places, key=len, reverse=True)}
    any_place = re.compile("|".join(map(re.escape, stored)))
    files = {name: any_place.sub(lambda found: stored[found[0]], text) for name, text in files.items()}
    if left := traces_of_a_machine(files):
        raise ValueError(f"{folder} still names this machine: {left}")
    return files


def traces_of_a_machine(files):
    manifest = json.loads(files["run.json"])
    paths = {path for text in files.values() for path in _ABSOLUTE_PATH.findall(text) if not path.startswith("/srv/")}
    return sorted(paths | {manifest.get("owner"), manifest["machine"]} - {None, NEUTRAL_OWNER, "machine"})
