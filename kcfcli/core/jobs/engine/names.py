"""The names of outputs. Each is known by the suffix that it adds to its video's name."""

FEATURES = ".features."  # and then the format
VECTOR = ".fv.npy"
FRAME_VECTORS = ".frames.npy"
POINTS = ".points.txt"
HOMOGRAPHIES = ".homographies.txt"
RENDER = ".render.mp4"
BOXES_CSV = ".boxes.csv"
BOXES_TEXT = ".boxes.txt"
ROWS = ".rows.npy"  # in the cache, after a digest
# These two are no files.
PIPE = "pipe"
STREAM = "stream"

STALE = ".stale"  # is added to an output whose video has changed
