"""Small helpers that more than one provider needs."""
