"""The modules that import ROS."""
