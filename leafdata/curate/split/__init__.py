"""Grouped, stratified splits, and the leaks of a published one."""
