"""From a user's own data to a running worker: write a config, check it, load the topics."""
