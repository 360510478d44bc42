"""Recording files, to and from samples. Each format's library is imported only when it is needed."""

from spanwatch.formats.recordings.joining import streams
from spanwatch.formats.recordings.opening import open_recording
from spanwatch.formats.recordings.options import ReadOptions
from spanwatch.formats.recordings.recording import Recording
from spanwatch.formats.recordings.selection import LeftOut
from spanwatch.formats.recordings.writing import write_recording

__all__ = ["LeftOut", "ReadOptions", "Recording", "open_recording", "streams", "write_recording"]
