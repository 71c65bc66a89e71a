# Keep only the sign: -1, 0 or 1
kind: sign
clip: null
