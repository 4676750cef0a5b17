"""What Realm's HTTP servers share."""
