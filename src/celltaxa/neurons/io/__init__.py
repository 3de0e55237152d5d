"""Find and read neuron tracings in the SWC and Neurolucida ASC formats."""
