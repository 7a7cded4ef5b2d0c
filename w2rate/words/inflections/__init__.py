"""Lets the forms of a word ("walk", "walks", "walking") inform each other's vectors."""
