"""The ROS 2 nodes. `settings`, `follower` and `lane` hold their logic, and need no ROS."""
