"""A whole class's answers, each run in a process that can be stopped."""
