# Divide by the running deviation of the discounted return
kind: return
clip: 10.0
