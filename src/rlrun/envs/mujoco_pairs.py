"""Spare MuJoCo its search for colliding bodies, where only the floor can be touched.

The search takes a tenth of a step. Listing the pairs gives the same contacts in the same order.
"""

import functools
import warnings
from itertools import combinations
from typing import Any

import mujoco

_DEEP = 10.0  # metres; the floor is raised this far to touch everything


@functools.cache
def with_listed_pairs(path: str) -> Any:
    """The model in this file. It is unchanged if its bodies can touch each other."""
    with warnings.catch_warnings(action="ignore"):  # about HalfCheetah's deprecated attribute
        spec = mujoco.MjSpec.from_file(path)
        model = spec.compile()
        kinds, wanted = model.geom_contype, model.geom_conaffinity
        possible = {
            (first, second)
            for first, second in combinations(range(model.ngeom), 2)
            if kinds[first] & wanted[second] or kinds[second] & wanted[first]
        }
        if {first for first, _ in possible} != {0}:
            return model
        # MuJoCo's own contacts tell how it mixes the two sides' parameters.
        flooded = spec.copy()
        flooded.geoms[0].pos[2] += _DEEP
        model = flooded.compile()
        data = mujoco.MjData(model)
        mujoco.mj_fwdPosition(model, data)
        contacts = {tuple(each.geom): each for each in data.contact}
        assert contacts.keys() == possible
        geoms = {each.id: each for each in spec.geoms}
        for number, geom in geoms.items():
            geom.name = geom.name or f"geom {number}"
            geom.contype = geom.conaffinity = 0
        for (floor, other), contact in contacts.items():
            spec.add_pair(
                geomname1=geoms[floor].name,
                geomname2=geoms[other].name,
                condim=contact.dim,
                friction=contact.friction,
                solref=contact.solref,
                solimp=contact.solimp,
                margin=contact.includemargin,
            )
        return spec.compile()
