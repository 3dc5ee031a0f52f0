"""streamocc's speed beside its peers', in one run. docs/speed.md has the method."""
