"""Cards on the owner's phone, by way of an ntfy server. Nothing here is imported without `[phone] url`."""
