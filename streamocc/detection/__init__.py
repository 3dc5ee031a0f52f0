"""From events to scores and flags: features, window, models, threshold, explanation."""
