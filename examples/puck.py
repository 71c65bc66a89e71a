"""Bring a sliding puck to rest on the centre spot."""

import gymnasium as gym
import numpy as np

PUSHES = 0.02 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
ROWS, COLUMNS = np.mgrid[-1:1:160j, -1:1:160j]


class Puck(gym.Env):
    def __init__(self, friction=0.1, render_mode=None):
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 15}
        self.friction, self.render_mode = friction, render_mode
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (4,))
        self.action_space = gym.spaces.Discrete(len(PUSHES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.velocity = self.np_random.uniform(-1, 1, 2), np.zeros(2)
        return self.observe(), {}

    def step(self, action):
        self.velocity = (1 - self.friction) * self.velocity + PUSHES[action]
        self.position = np.clip(self.position + self.velocity, -1, 1)
        distance = np.linalg.norm(self.position)
        is_parked = distance < 0.15 and np.linalg.norm(self.velocity) < 0.05
        return self.observe(), -distance, is_parked, False, {}

    def observe(self):
        return np.concatenate([self.position, 10 * self.velocity], dtype=np.float32)

    def render(self):
        frame = np.full((*ROWS.shape, 3), 240, np.uint8)
        frame[np.hypot(COLUMNS, ROWS) < 0.15] = (120, 200, 120)
        frame[np.hypot(COLUMNS - self.position[0], ROWS - self.position[1]) < 0.07] = 30
        return frame
