# Toy text: fetch and deliver a passenger
id: Taxi-v4
budget: 500k
