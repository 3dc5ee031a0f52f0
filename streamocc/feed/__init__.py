"""Events and labels from their topics, decoded and merged by time, for either driver."""
