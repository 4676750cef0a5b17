version: 1
paths: [~/app, ~/app.upgrades] # The repository, and the folder of its worktrees.
