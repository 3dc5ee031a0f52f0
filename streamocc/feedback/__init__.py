"""What labels teach: which events belong in the window, a two-class SVM, and the threshold."""
