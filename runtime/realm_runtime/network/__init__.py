"""What every HTTP connection that Realm opens has in common."""
