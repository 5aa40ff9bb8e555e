"""Training the network that notices swapped limb electrodes."""
