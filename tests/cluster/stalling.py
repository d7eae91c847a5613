"""The command, with small tiles, that halts for good at its Nth write: ``stalling.py N FLAG ARGUMENTS...``.

It makes the file FLAG as it halts. N may also be the end of the key at which to halt.
"""

import itertools
import signal
import sys
import time
from pathlib import Path

from gbp_dist.cli.main import main
from gbp_dist.folder import Folder
from gbp_dist.prediction import planning

if __name__ == "__main__":
    moment, flag = sys.argv.pop(1), Path(sys.argv.pop(1))
    planning._TILE_PAIRS, planning._TILE_COLUMNS = (1600, 1600), 50
    write, count = Folder.write, itertools.count()

    def stalling(self, key, *parts):
        if str(next(count)) == moment or (not moment.isdigit() and key.endswith(moment)):
            flag.write_text(key)
            time.sleep(3600)
        write(self, key, *parts)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    Folder.write = stalling
    main()
