"""How a person's box moves from one frame to the next, and how the camera does."""

import cv2
import numpy as np

# DeepSORT's deviations of a position and of a speed, as shares of the person's height.
POSITION_NOISE, SPEED_NOISE = 1 / 20, 1 / 160
STEP = np.eye(8) + np.eye(8, k=4)

FLOW_SIDE = 480  # The camera's motion is measured on images of at most this size.
LEAST_POINTS = 20


class BoxFilter:
    """A Kalman filter for a box at a steady speed.

    Its state is the centre's x and y, the width and the height, and then the speed of each.
    """

    def __init__(self, box: np.ndarray) -> None:
        self.mean = np.concatenate([centre_and_size(box), np.zeros(4)])
        self.covariance = self.noise(2 * POSITION_NOISE, 10 * SPEED_NOISE)

    @property
    def box(self) -> np.ndarray:
        centre, size = self.mean[:2], self.mean[2:4].clip(1)
        return np.concatenate([centre - size / 2, centre + size / 2])

    def noise(self, *deviations: float) -> np.ndarray:
        return np.diag(np.repeat(deviations, 4) * max(self.mean[3], 1)) ** 2

    def predict(self, camera: np.ndarray) -> None:
        """Move to the next frame. `camera` is the result of `CameraMotion.since_last`."""
        turn, zoom = camera[:, :2], np.hypot(*camera[0, :2])
        warp = np.kron(np.diag([1, 0, 1, 0]), turn) + np.diag([0, 0, zoom, zoom] * 2)
        step = warp @ STEP
        self.mean = step @ self.mean + np.pad(camera[:, 2], (0, 6))
        self.covariance = step @ self.covariance @ step.T + self.noise(POSITION_NOISE, SPEED_NOISE)

    def update(self, box: np.ndarray) -> None:
        gain = self.covariance[:, :4] @ self.inverse_spread()
        self.mean = self.mean + gain @ (centre_and_size(box) - self.mean[:4])
        self.covariance = self.covariance - gain @ self.covariance[:4]

    def keep_size(self) -> None:
        """Stop the box from shrinking further, as it did while its person became hidden."""
        self.mean[6:] = 0

    def distance(self, box: np.ndarray) -> float:
        """Return the squared Mahalanobis distance of a box from the predicted one."""
        error = centre_and_size(box) - self.mean[:4]
        return float(error @ self.inverse_spread() @ error)

    def inverse_spread(self) -> np.ndarray:
        return np.linalg.inv(self.covariance[:4, :4] + self.noise(POSITION_NOISE))


def centre_and_size(box: np.ndarray) -> np.ndarray:
    return np.concatenate([(box[:2] + box[2:]) / 2, box[2:] - box[:2]])


class CameraMotion:
    """Measures how the camera pans, turns and zooms, by following corners in the background."""

    def __init__(self) -> None:
        self.grey: np.ndarray | None = None
        self.corners: np.ndarray | None = None

    def since_last(self, image: np.ndarray, people: np.ndarray) -> np.ndarray:
        """Return the `[2, 3]` transform from the last image's pixels to this one's.

        The boxes in `people` are left out. A background with too few corners counts as still.
        """
        scale = min(1, FLOW_SIDE / max(image.shape[:2]))
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        transform = self.follow_corners(grey)
        transform[:, 2] /= scale
        background = np.ones_like(grey)
        for left, top, right, bottom in (people * scale + [-4, -4, 4, 4]).clip(0).astype(int):
            background[top:bottom, left:right] = 0
        self.grey = grey
        self.corners = cv2.goodFeaturesToTrack(grey, 300, 0.01, 5, mask=background)
        return transform

    def follow_corners(self, grey: np.ndarray) -> np.ndarray:
        still = np.eye(2, 3)
        if self.grey is None or self.corners is None:
            return still
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self.grey, grey, self.corners, None)
        found = found.ravel() == 1
        if found.sum() < LEAST_POINTS:
            return still
        transform, agree = cv2.estimateAffinePartial2D(self.corners[found], moved[found])
        return transform if agree.sum() >= LEAST_POINTS else still
