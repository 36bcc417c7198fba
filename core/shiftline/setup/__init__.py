"""`shiftline setup`: a model finishes the config, code replays it, and the operator confirms it."""
