"""Standing rules: the merges that the operator has approved in advance."""
