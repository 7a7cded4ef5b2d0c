"""What the commands share: their files, options and printing."""
