"""Pictures of single items: rendered, or cut from photos."""
