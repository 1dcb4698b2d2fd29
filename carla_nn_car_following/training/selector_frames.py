from .selector import labelled_tracks as labelled_frames  # noqa: F401
