"""Plain NumPy versions of the tracking kernels, and converters to the kernels' layouts."""

import numpy as np
from scipy.ndimage import map_coordinates

from kcfcli.core.tracking.patches import planes


def to_patch(image, cell):
    """Lay a (h, w, 3) image out as the sampler does."""
    rows, width, _ = image.shape
    patch = planes(3, rows, cell, width // cell)
    patch[..., : width // cell] = image.reshape(rows, -1, cell, 3).transpose(3, 0, 2, 1)
    return patch


def from_patch(patch, columns):
    return patch[..., :columns].transpose(1, 3, 2, 0).reshape(patch.shape[1], -1, 3)


def to_planes(values):
    out = planes(*values.shape)
    out[..., : values.shape[-1]] = values
    return out


def from_spectra(spectra, shape):
    """Return the complex (channels, rows, columns // 2 + 1) array that `rfft2` would give."""
    rows, half = shape[0], shape[1] // 2 + 1
    return (spectra[:, 0] + 1j * spectra[:, 1])[:, : rows * half].reshape(-1, rows, half)


def fhog(image, noise=1e-7):
    """Return (31, h / 4 - 2, w / 4 - 2) features of a (h, w, 3) image."""
    image = image.astype(float)
    gx, gy = np.zeros((2, *image.shape))
    gx[1:-1, 1:-1] = image[1:-1, 2:] - image[1:-1, :-2]
    gy[1:-1, 1:-1] = image[2:, 1:-1] - image[:-2, 1:-1]
    strongest = (gx**2 + gy**2).argmax(axis=2)[..., None]
    gx, gy = (np.take_along_axis(g, strongest, 2) for g in (gx, gy))
    angles = np.arange(9) * np.pi / 9
    along = np.round(gx * np.cos(angles) + gy * np.sin(angles), 9)
    best = abs(along).argmax(axis=2)
    direction = best + 9 * (np.take_along_axis(along, best[..., None], 2)[..., 0] < 0)
    votes = np.hypot(gx, gy) * (direction[..., None] == np.arange(18))

    def shares(size):
        centres = 4 * np.arange(size // 4)[:, None] + 1.5
        return np.maximum(1 - abs(np.arange(size) - centres) / 4, 0)

    down, across = shares(len(image)), shares(image.shape[1])
    signed = down @ votes.transpose(2, 0, 1) @ across.T
    unsigned = signed[:9] + signed[9:]
    energy = (unsigned**2).sum(axis=0)
    blocks = np.sqrt(energy[1:, 1:] + energy[:-1, 1:] + energy[1:, :-1] + energy[:-1, :-1]) + noise
    norms = np.array([blocks[1:, 1:], blocks[:-1, 1:], blocks[1:, :-1], blocks[:-1, :-1]])
    clipped = np.minimum(np.vstack([signed, unsigned])[:, None, 1:-1, 1:-1] / norms, 0.2)
    return np.vstack([0.5 * clipped.sum(axis=1), clipped[:18].sum(axis=0) / np.sqrt(18)])


def centred_rfft2(values):
    """Transform planes whose position 0 is at the index `size // 2`."""
    return np.fft.rfft2(np.fft.ifftshift(values, axes=(-2, -1)))


def centred_irfft2(spectra, shape):
    return np.fft.fftshift(np.fft.irfft2(spectra, shape), axes=(-2, -1))


def lab(image):
    """Convert BGR from 0 to 255 to CIE Lab with L from 0 to 255."""
    value = image[..., ::-1] / 255
    linear = np.where(value > 0.04045, ((value + 0.055) / 1.055) ** 2.4, value / 12.92)
    to_xyz = np.array(
        [
            [0.412453, 0.35758, 0.180423],
            [0.212671, 0.71516, 0.072169],
            [0.019334, 0.119193, 0.950227],
        ]
    )
    xyz = linear @ to_xyz.T / to_xyz.sum(axis=1)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([2.55 * (116 * y - 16), 500 * (x - y), 200 * (y - z)], axis=-1)


def inner_cell_means(image):
    """Return (channels, h / 4 - 2, w / 4 - 2) means of a (h, w, channels) image."""
    cells = image.reshape(len(image) // 4, 4, image.shape[1] // 4, 4, -1).mean(axis=(1, 3))
    return cells[1:-1, 1:-1].transpose(2, 0, 1)


def bilinear(frame, window, height, width):
    """Cut a (height, width, 3) patch."""
    down = (np.arange(height)[:, None] + 0.5 - height / 2) * window.step_y
    across = (np.arange(width) + 0.5 - width / 2) * window.step_x
    points = complex(window.x, window.y) + (across + 1j * down) * np.exp(1j * window.angle)
    where = [points.imag - 0.5, points.real - 0.5]
    colours = frame.astype(float).transpose(2, 0, 1)
    return np.dstack([map_coordinates(c, where, order=1, mode="nearest") for c in colours])


def opponents(image):
    """Return the brightness, redness and blueness of a BGR image, each from 0 to 1."""
    blue, green, red = image.astype(np.float32).transpose(2, 0, 1)
    light = (blue + red + 2 * green) / 4
    differences = np.array([red - green, blue - (red + green) / 2])
    return light / 256, *(0.5 + 0.5 * differences / (abs(differences) + 30 * (light + 64) / 192))
