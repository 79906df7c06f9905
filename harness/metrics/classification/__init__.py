"""Classification metrics: accuracy, precision, recall and F1."""
