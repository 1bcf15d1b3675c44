"""Improved dense trajectories written out plainly in NumPy, as the kernels' oracle."""

import itertools

import cv2
import numpy as np
from scipy import ndimage

ROOT_TWO = np.float32(np.sqrt(2))


def texture(height, width, seed=0, blur=1.5):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(height, width)), blur)
    return np.clip(128 + 50 * noise / noise.std(), 0, 255).astype(np.uint8)


def gauss(radius, sigma):
    taps = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
    return taps / taps.sum()


def separable(image, across, down, mode):
    rows = ndimage.correlate1d(image.astype(float), across, axis=-1, mode=mode)
    return ndimage.correlate1d(rows, down, axis=-2, mode=mode)


def resize(image, shape):
    axes = [(np.arange(m) + 0.5) * n / m - 0.5 for n, m in zip(image.shape, shape, strict=True)]
    return ndimage.map_coordinates(
        image, np.meshgrid(*axes, indexing="ij"), order=1, mode="nearest"
    )


def expansion(grey, scale, shape):
    sigma = (float(scale) - 1) / 2
    blur = gauss(max(round(5 * sigma) | 1, 3) // 2, sigma) if sigma else [0.25, 0.5, 0.25]
    image = resize(separable(grey, blur, blur, "mirror"), shape)
    t, g = np.arange(-7, 8), gauss(7, 1.5)
    m2, m4 = g @ t**2, g @ t**4

    def c(p, q):
        return separable(image, t**p * g, t**q * g, "nearest")

    a_xx, a_yy = ((moment - m2 * c(0, 0)) / (m4 - m2**2) for moment in (c(2, 0), c(0, 2)))
    return np.array([c(1, 0) / m2, c(0, 1) / m2, a_xx, a_yy, c(1, 1) / m2**2])


def refine(p, second, u, v):
    height, width = u.shape
    y, x = np.mgrid[:height, :width]
    inside = (x + u >= 0) & (x + u < width - 1) & (y + v >= 0) & (y + v < height - 1)
    q = [ndimage.map_coordinates(plane, [y + v, x + u], order=1) for plane in second]
    q = np.where(inside, q, p * np.array([0, 0, 1, 1, 1])[:, None, None])
    alpha, beta, gamma = (p[2] + q[2]) / 2, (p[3] + q[3]) / 2, (p[4] + q[4]) / 4
    d_x = (p[0] - q[0]) / 2 + alpha * u + gamma * v
    d_y = (p[1] - q[1]) / 2 + gamma * u + beta * v
    edges = np.array([x, width - 1 - x, y, height - 1 - y])
    trust = np.select([edges < 2, edges < 5], [0.14, 0.4472], 1).prod(axis=0)
    terms = [
        alpha**2 + gamma**2,
        gamma * (alpha + beta),
        beta**2 + gamma**2,
        alpha * d_x + gamma * d_y,
        gamma * d_x + beta * d_y,
    ]
    g_xx, g_xy, g_yy, h_x, h_y = separable(terms * trust**2, *[gauss(5, 1.5)] * 2, "nearest")
    determinant = g_xx * g_yy - g_xy**2 + 0.001
    return (g_yy * h_x - g_xy * h_y) / determinant, (g_xx * h_y - g_xy * h_x) / determinant


def flows(previous, current, levels):
    fields = []
    for scale, shape in zip(levels.scales[::-1], levels.shapes[::-1], strict=True):
        p, q = expansion(previous, scale, shape), expansion(current, scale, shape)
        field = (
            [resize(f, shape) * ROOT_TWO for f in fields[0]] if fields else np.zeros((2, *shape))
        )
        field = refine(p, q, *refine(p, q, *field))
        fields.insert(0, ndimage.median_filter(field, (1, 5, 5), mode="nearest"))
    return fields


def greys(grey, levels):
    images = [grey]
    for height, width in levels.shapes[1:]:
        images.append(cv2.resize(images[-1], (width, height)))
    return images


def strength(grey):
    g_x = separable(grey, [-1, 0, 1], [1, 2, 1], "mirror") / 3060
    g_y = separable(grey, [1, 2, 1], [-1, 0, 1], "mirror") / 3060
    a, b, c = separable(np.array([g_x**2, g_x * g_y, g_y**2]), [1, 1, 1], [1, 1, 1], "mirror")
    return (a + c) / 2 - np.hypot((a - c) / 2, b)


def warp(previous, current, homography):
    height, width = current.shape
    y, x = np.mgrid[:height, :width]
    mapped = np.tensordot(homography, [x, y, np.ones_like(x)], 1)
    to_x, to_y = mapped[:2] / mapped[2]
    inside = (to_x > 5) & (to_x < width - 6) & (to_y > 5) & (to_y < height - 6)
    value = ndimage.map_coordinates(
        current.astype(float), np.rint([32 * to_y, 32 * to_x]) / 32, order=1
    )
    return np.where(inside, np.floor(value + 0.5), previous).astype(np.uint8)


def votes(grey, flow):
    """HOG, HOF, MBHx and MBHy for every pixel, each (height, width, bins)."""

    def spread(p, q):
        distance = (np.arctan2(q, p)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
        return np.hypot(p, q)[..., None] * np.maximum(1 - abs(distance), 0)

    def gradient(image):
        return spread(
            *(separable(image, *k, "mirror") for k in [([-1, 0, 1], [1]), ([1], [-1, 0, 1])])
        )

    still = np.hypot(*flow)[..., None] <= 0.4
    hof = np.dstack([spread(*flow) * ~still, still])
    return gradient(grey), hof, gradient(flow[0]), gradient(flow[1])


def describe(pixel_votes, point, settings):
    side, cells = settings.patch // settings.cells, settings.cells
    limits = np.array(pixel_votes[0].shape[1::-1]) - settings.patch
    left, top = np.clip(np.rint(point).astype(int) - settings.patch // 2, 0, limits)
    descriptors = []
    for image in pixel_votes:
        patch = image[top : top + cells * side, left : left + cells * side]
        sums = patch.reshape(cells, side, cells, side, -1).sum(axis=(1, 3)).swapaxes(0, 1) + 0.05
        descriptors.append(np.sqrt(sums / sums.sum()).ravel())
    return descriptors


def finish(track, scale, settings):
    """The row from mean_x to scale, and the descriptors; None if the track is rejected."""
    points = np.array(track["points"]) * scale
    moves = np.diff(points, axis=0)
    shape = np.array(track["shifts"]) * scale if settings.stabilize else moves
    steps, shape_steps, spread = np.hypot(*moves.T), np.hypot(*shape.T), points.std(axis=0)
    jump = steps.max() > 20 and steps.max() > 0.7 * steps.sum()
    camera = settings.stabilize and shape_steps.max() <= 1
    if (spread < np.sqrt(3)).all() or (spread > 50).any() or jump or camera:
        return None
    span = settings.length // settings.time_cells
    blocks = [
        np.reshape(each[: span * settings.time_cells], (settings.time_cells, span, -1)).mean(axis=1)
        for each in zip(*track["descriptors"], strict=True)
    ]
    head = [*points.mean(axis=0), *spread, steps.sum(), scale]
    return head, np.concatenate([(shape / shape_steps.sum()).ravel(), *map(np.ravel, blocks)])


def seeds(grey, tracks, pitch):
    corner = strength(grey)
    taken = {tuple(track["points"][-1] // pitch) for track in tracks}
    for j, i in np.ndindex(grey.shape[0] // pitch, grey.shape[1] // pitch):
        point = np.array([i, j]) * pitch + pitch // 2
        if (i, j) not in taken and corner[point[1], point[0]] > 0.001 * corner.max():
            yield {"points": [point.astype(float)], "shifts": [], "descriptors": []}


def rows(frames, homographies, levels, settings):
    tracks = [list(seeds(grey, [], settings.pitch)) for grey in greys(frames[0], levels)]
    for n, (previous, current) in enumerate(itertools.pairwise(frames), start=1):
        raw = steady = flows(previous, current, levels)
        if settings.stabilize:
            steady = flows(previous, warp(previous, current, homographies[n - 1]), levels)
        for k, (scale, size) in enumerate(zip(levels.scales, levels.shapes[:, ::-1], strict=True)):
            pixel_votes, alive = votes(greys(previous, levels)[k], steady[k]), []
            for track in tracks[k]:
                point = track["points"][-1]
                x, y = np.minimum(np.rint(point).astype(int), size - 1)
                track["points"].append(point + raw[k][:, y, x])
                if not ((track["points"][-1] > 0) & (track["points"][-1] < size)).all():
                    continue
                track["shifts"].append(steady[k][:, y, x])
                track["descriptors"].append(describe(pixel_votes, point, settings))
                if len(track["shifts"]) < settings.length:
                    alive.append(track)
                elif finished := finish(track, scale, settings):
                    head, descriptors = finished
                    time = (n - settings.length / 2) / len(frames)
                    position = np.minimum([*(head[:2] / levels.shapes[0, ::-1]), time], 0.999)
                    yield [n, *head, *position, *descriptors]
            if n % settings.reseed == 0:
                alive += list(seeds(greys(current, levels)[k], alive, settings.pitch))
            tracks[k] = alive
