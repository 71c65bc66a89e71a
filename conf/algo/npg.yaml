# Natural policy gradient: TRPO's step without the line search
defaults: [trpo, _self_]

backtracks: 0
