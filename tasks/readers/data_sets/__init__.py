"""Published data sets, each as its authors released it."""
