"""Methods for a kernel model that need no compiled loop, and so run on any device."""
