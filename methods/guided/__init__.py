"""`guided`: findings predicted from the images, then a report that states them."""
