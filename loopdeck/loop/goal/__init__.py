"""A goal's rules: a loop of one task, with criteria in the gate's place and a merge on the owner's word."""
