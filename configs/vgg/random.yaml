# Untrained, and so only for tests and timings.
architecture: vgg16
weights: random
