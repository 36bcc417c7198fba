"""Works out how a product is installed and checked, from its CI workflows and manifests. Nothing of it is run."""
