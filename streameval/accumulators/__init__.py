"""The public faces of a state: the life cycle, and the wrappers that add slices, windows and clusters."""
