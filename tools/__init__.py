"""Scripts that set up and check the project."""
