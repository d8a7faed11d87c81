"""The data that duals are tried on: the teacher's, ours, and changed copies of both."""
