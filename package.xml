<?xml version="1.0"?>
<package format="3">
  <name>carla_nn_car_following</name>
  <version>0.1.0</version>
  <description>An adaptive cruise control made of two small NumPy networks, for CARLA and ROS 2</description>
  <maintainer email="maintainers@example.org">The carla_nn_car_following maintainers</maintainer>
  <license>MIT</license>
  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
