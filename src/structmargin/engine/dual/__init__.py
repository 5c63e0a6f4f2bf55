"""The dual variables, their working sets and the weights that follow from them, with the coordinate steps."""
