"""Each front end reads one input format into a `Workflow`, and judges only its shape."""
