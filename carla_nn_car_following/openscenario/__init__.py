"""OpenSCENARIO and OpenDRIVE files: they become scenarios of ours, and ours become such files."""
