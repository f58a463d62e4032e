"""Records the test applications on a GPU, and compares predicted savings with measured ones."""
