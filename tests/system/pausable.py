"""`unpend`, with an ingest that stops half way for as long as the file named by PAUSE exists."""

import os
import time
from pathlib import Path

from scheduling.sources import reader
from webapp.cli import main

read = reader.read


def paused_read(sources, progress):
    while Path(os.environ["PAUSE"]).exists():
        progress(0.5)
        time.sleep(0.05)
    return read(sources, progress)


if __name__ == "__main__":
    reader.read = paused_read
    main()
