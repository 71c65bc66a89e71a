"""Stacked networks: every tensor has the seed axis first."""
