"""`speed`: our code beside two baselines, on the same weights and inputs, in one run."""
