"""`--audit`: where untrusted text can reach an effect with no person between."""
