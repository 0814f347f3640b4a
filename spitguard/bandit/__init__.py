"""Hamming balls, policies and the reward. Sees tuples of values and knows nothing of SIP."""
