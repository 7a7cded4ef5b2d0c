"""A log split by date: the protocol, the plain methods, and the report."""
