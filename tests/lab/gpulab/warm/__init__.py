"""Starts Python programs from a process that has already imported their libraries.

Importing is most of what a start of Nova or a short playbook costs. The programs themselves run unchanged.
"""
