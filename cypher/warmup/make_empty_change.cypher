CREATE (nothing) DELETE nothing
