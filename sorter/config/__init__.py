"""Line and product files."""
