"""What a layer's geometry shows without any control."""
