"""A host's hardware as its kernel presents it: the devices, their behaviour, and the files that show them."""
