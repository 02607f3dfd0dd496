"""Training the network that reads shaded gels, on randomised renders alone."""
