"""The entry points of the OpenStack services inside a host.

Nova may run on an older Python from another environment, so this code asks little of the language.
"""

import gc

# Loading these services makes millions of lasting objects, and collecting among them takes a sixth of their start.
gc.set_threshold(100_000)
