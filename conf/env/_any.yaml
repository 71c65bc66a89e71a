# Stands for a Gymnasium id that has no file of its own.
id: ???
