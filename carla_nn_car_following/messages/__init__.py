"""The ROS 2 topics of a drive, described without ROS, so that the nodes and the bag writer agree.

A message is a dictionary of the fields that differ from zero. Nested messages are dictionaries too.
"""
