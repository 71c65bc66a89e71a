# Toy text: the card game
id: Blackjack-v1
budget: 200k
