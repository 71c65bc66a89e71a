"""The algorithms, in folders by family."""
