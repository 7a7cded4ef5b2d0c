"""Threads train their own copies of busy rows, and exchange their changes."""
