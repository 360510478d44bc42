"""NumPy's NPY, and NPZ archives of it."""

from pathlib import Path

import numpy as np

from spanwatch.formats.recordings.channel import Channel
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.variables import Variable, channels_of


def read_channels(path: Path, options: ReadOptions) -> list[Channel]:
    if path.suffix.lower() == ".npz":
        with np.load(path) as archive:
            return channels_of([Variable.of((name,), archive[name]) for name in archive])
    array = np.lib.format.open_memmap(path, "r")
    # Mapping the file anew for each slice lets go of the pages that were read before.
    whole = Variable(
        (), array.shape, array.dtype, lambda index: np.array(np.load(path, mmap_mode="r")[index])
    )
    return channels_of([whole]) if whole.is_series else []
