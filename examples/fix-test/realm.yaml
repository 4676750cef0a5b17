version: 1
paths: [~/shop] # A sandbox takes a folder from a param only within these.
