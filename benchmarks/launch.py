"""launch.py FILE COMMAND...: run the command, and write its seconds and peak KiB to the file."""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
