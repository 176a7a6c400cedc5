"""Text to terms, and terms to vectors."""
