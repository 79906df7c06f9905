"""Code that several built-in submissions use: settings, training loops and network parts."""
