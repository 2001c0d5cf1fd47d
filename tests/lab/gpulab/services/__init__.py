"""The entry points of the OpenStack services inside a host.

Nova may run on an older Python from another environment, so this code asks little of the language.
"""
