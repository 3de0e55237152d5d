"""The graph convolutional network of SCAFG."""
