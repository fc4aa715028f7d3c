"""The dataset and its errors in FiftyOne, which runs in a process of its own."""
