"""The tracker, compiled. Each file follows its namesake one folder up, which is the reference.

The reference takes each step for the whole batch; a kernel takes it for one episode, track or return.
"""
