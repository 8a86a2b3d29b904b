"""What a method is, how it is found, and the parts that methods share."""
