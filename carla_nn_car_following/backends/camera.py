"""The dash camera as a pinhole: where it sits, and where a point lands in its picture."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Camera:
    width: int = 1024  # px
    height: int = 512  # px
    fov: float = 110.0  # degrees, horizontal
    position: tuple[float, float, float] = (-1.5, 0.0, 2.0)  # m in the ego's axes; it looks straight ahead

    @property
    def intrinsics(self) -> np.ndarray:
        """K: from the optical axes (right, down, forward) to homogeneous pixels."""
        focal = self.width / (2 * np.tan(np.radians(self.fov) / 2))
        return np.array([[focal, 0, self.width / 2], [0, focal, self.height / 2], [0, 0, 1]])

    @property
    def extrinsics(self) -> np.ndarray:
        """[R | t]: from the ego's axes (forward, left, up) to the optical axes."""
        rotation = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
        return np.column_stack([rotation, -rotation @ self.position])

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) in the ego's axes -> (..., 2) column and row; NaN behind the camera."""
        matrix = self.intrinsics @ self.extrinsics
        pixels = points @ matrix[:, :3].T + matrix[:, 3]
        return pixels[..., :2] / np.where(pixels[..., 2:] > 0, pixels[..., 2:], np.nan)


def through_jpeg(image: np.ndarray, quality: int) -> np.ndarray:
    """The picture as it would be after being stored as a JPEG file and read back."""
    stored = io.BytesIO()
    Image.fromarray(image).save(stored, "JPEG", quality=quality)
    return np.asarray(Image.open(stored))
