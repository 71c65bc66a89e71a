"""Trains one seed with a peer on one core, and prints the time at each of some steps.

speed.py starts this, perhaps under another Python, with one JSON argument.
"""

import importlib
import json
import os
import sys
import time


def train(peer, algorithm, env, envs, normalize, settings, steps, every, core):
    os.sched_setaffinity(0, {core})
    import numpy as np
    import torch
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.env_util import make_atari_env, make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    torch.set_num_threads(1)
    clock = []

    class Clock(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_start(self):
            done = self.model.num_timesteps
            if done % every == 0 and done > settings.get("learning_starts", 0):
                clock.append((done, time.time()))

    if env.startswith("ALE/"):
        options = {"env_kwargs": {"frameskip": 1}}
        options["wrapper_kwargs"] = {"terminal_on_life_loss": False}
        vector = VecFrameStack(make_atari_env(f"ale_py:{env}", envs, seed=core, **options), 4)
        policy = "CnnPolicy"
    else:
        vector, policy = make_vec_env(env, envs, seed=core), "MlpPolicy"
    if algorithm == "TD3":
        zeros = np.zeros(vector.action_space.shape)
        settings["action_noise"] = NormalActionNoise(zeros, zeros + 0.1)
    model_type = getattr(importlib.import_module(peer), algorithm)
    model = model_type(
        policy, VecNormalize(vector) if normalize else vector, seed=core, device="cpu", **settings
    )
    model.learn(steps, Clock())
    print(json.dumps([*clock, (steps, time.time())]))


if __name__ == "__main__":
    train(**json.loads(sys.argv[1]))
