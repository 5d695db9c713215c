"""Joining words that belong together, such as `new_york`, into one."""
