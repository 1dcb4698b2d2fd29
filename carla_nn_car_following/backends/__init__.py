"""The worlds that a controller can drive in, behind one small protocol."""
