"""Steps through a function under pdb."""

import io
import pdb

from tests.transparency.forcing import same_each_round

kept = []


def add(first, second):
    total = first + second
    kept.append(total)
    return total


def debug():
    commands, output = io.StringIO("next\np total\nnext\nreturn\ncontinue\n"), io.StringIO()
    result = pdb.Pdb(stdin=commands, stdout=output, nosigint=True, readrc=False).runcall(add, 1, 2)
    return result, output.getvalue()


same_each_round(kept, debug)
