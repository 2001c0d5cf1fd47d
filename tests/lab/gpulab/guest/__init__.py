"""What a guest sees, imitated from the devices that its domain holds."""
