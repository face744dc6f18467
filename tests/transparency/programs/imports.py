"""Lists the imports that other threads make. A fork or gevent's patching would break one."""

import sys
from threading import get_native_id

from tests.transparency.forcing import same_each_round

kept, imported, main = [], [], get_native_id()


def audit(event, arguments):
    if event == "import" and get_native_id() != main:
        imported.append(arguments[0])


sys.addaudithook(audit)
same_each_round(kept, lambda: imported)
