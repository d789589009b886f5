"""Renders mannequins as a ceiling camera sees them, into a COCO set: render_overhead.py OUT COUNT SET...

Few labelled images show people from straight above. The images without people in each SET supply the floors
and the clothes' textures. Objects without a head are rendered too, so that rendering alone marks no person.
"""

import json
import sys
from pathlib import Path

import cv2
import numba
import numpy as np
from scipy.spatial.transform import Rotation

from surveil.evaluation.sets import load_set

SIZE = 288
CATEGORIES = [{"id": 1, "name": "person"}, {"id": 2, "name": "head"}]
MATERIAL_COUNT = 8
SKIN, FACE, HAIR, CROWN, TOP, TROUSERS, SHOES, BAG = range(MATERIAL_COUNT)
MIN_VISIBLE_PIXELS = 250  # Of head and torso. A person with fewer is labelled iscrowd.


def create_limb(start, end, start_radius, end_radius, material):
    """Return overlapping spheres, as rows of x, y, z, radius and material. Lengths are in metres."""
    count = 2 + int(5 * np.linalg.norm(np.subtract(end, start)) / min(start_radius, end_radius))
    return np.linspace([*start, start_radius, material], [*end, end_radius, material], count)


def create_head(random):
    """The origin is the top of the neck, and the face looks along y."""
    radius = random.uniform(0.085, 0.105)
    parts = [
        create_limb((0, -0.025, 0.12), (0, 0.012, 0.125), radius, 0.94 * radius, CROWN),
        create_limb((0, 0.035, 0.1), (0, 0.045, 0.03), 0.078, 0.055, FACE),
        create_limb((0, 0.1, 0.09), (0, 0.118, 0.06), 0.012, 0.016, FACE),
        create_limb((-0.08, 0, 0.08), (0.08, 0, 0.08), 0.018, 0.018, FACE),
    ]
    if random.random() < 0.35:
        tip = (random.normal(0, 0.03), -0.13, random.uniform(-0.25, 0.05))
        parts.append(create_limb((0, -0.04, 0.1), tip, radius, random.uniform(0.02, 0.1), HAIR))
    return np.vstack(parts)


def create_upper_body(random, stride):
    """The origin is between the hips."""
    width, girth = random.uniform(0.15, 0.21), random.uniform(0.09, 0.135)
    sleeve = TOP if random.random() < 0.65 else SKIN
    parts = [create_limb((0, 0, 0.5), (0, 0.02, 0.6), 0.055, 0.05, SKIN)]
    for x in np.linspace(-1, 1, 7):
        parts.append(create_limb((0.07 * x, 0, 0.05), (0.09 * x, 0, 0.42), girth, girth, TOP))
    for side in (-1, 1):
        shoulder = np.array([side * width, 0, 0.46])
        swing = side * stride + random.normal(0.1, 0.3)
        bend = swing + random.choice([0.2, 0.5, 1.4]) + random.normal(0, 0.2)
        elbow = shoulder + 0.29 * np.array([side * random.uniform(0.1, 0.4), np.sin(swing), -np.cos(swing)])
        hand = elbow + 0.29 * np.array([random.normal(0, 0.3), np.sin(bend), -np.cos(bend)])
        parts += [
            create_limb((0, -0.02, 0.49), shoulder, 0.07, 0.6 * girth, TOP),
            create_limb(shoulder, elbow, 0.55 * girth, 0.048, TOP),
            create_limb(elbow, hand, 0.045, 0.033, sleeve),
            create_limb(hand, hand + 0.2 * (hand - elbow), 0.034, 0.03, SKIN),
        ]
    if random.random() < 0.25:
        for x in (-0.06, 0, 0.06):
            parts.append(create_limb((x, -0.18, 0.15), (x, -0.17, 0.38), 0.1, 0.08, BAG))
    head = transform_spheres(
        create_head(random), random.normal((-0.15, 0, 0), (0.25, 0.1, 0.35)), (0, 0.03, 0.57)
    )
    return np.vstack([*parts, head])


def create_person(random):
    stride = random.uniform(-0.5, 0.5)
    lean = random.normal(-0.08, 0.08) if random.random() < 0.8 else random.uniform(-0.9, -0.2)
    parts = [
        transform_spheres(create_upper_body(random, stride), (lean, 0, random.normal(0, 0.15)), (0, 0, 0.92))
    ]
    for side in (-1, 1):
        hip, forward = np.array([side * 0.08, 0, 0.92]), -side * stride
        knee = hip + 0.44 * np.array([0, np.sin(forward), -np.cos(forward)])
        backward = forward - random.uniform(0, 0.5)
        ankle = knee + 0.42 * np.array([0, np.sin(backward), -np.cos(backward)])
        parts += [
            create_limb(hip, knee, 0.1, 0.065, TROUSERS),
            create_limb(knee, ankle, 0.065, 0.045, TROUSERS),
            create_limb(ankle, ankle + np.array([side * 0.03, 0.17, -0.03]), 0.045, 0.04, SHOES),
        ]
    return np.vstack(parts) * [*[random.uniform(0.82, 1.08)] * 4, 1]


def create_object(random):
    points = np.cumsum(random.normal(0, 0.17, (random.integers(2, 7), 3)), axis=0) + np.array([0, 0, 0.5])
    radii, materials = (
        random.uniform(0.02, 0.2, len(points)),
        random.choice([TOP, TROUSERS, BAG], len(points)),
    )
    return np.vstack(list(map(create_limb, points, points[1:], radii, radii[1:], materials, strict=False)))


def transform_spheres(spheres, angles, offset):
    return np.hstack([Rotation.from_euler("xyz", angles).apply(spheres[:, :3]) + offset, spheres[:, 3:]])


@numba.njit
def rasterise_spheres(spheres, focal_length, first_material, depths, materials, normals):
    """`spheres` are in the camera's coordinates. The other arrays are images, updated in place."""
    for x, y, z, radius, material in spheres:
        if z < 0.3:
            continue
        u, v, pixel_radius = (
            SIZE / 2 + focal_length * x / z,
            SIZE / 2 + focal_length * y / z,
            focal_length * radius / z,
        )
        for row in range(max(int(v - pixel_radius), 0), min(int(v + pixel_radius) + 1, SIZE)):
            for column in range(max(int(u - pixel_radius), 0), min(int(u + pixel_radius) + 1, SIZE)):
                across, down = (column - u) / pixel_radius, (row - v) / pixel_radius
                height = np.sqrt(max(1 - across**2 - down**2, 0))
                depth = np.sqrt(x**2 + y**2 + z**2) - radius * height
                if height > 0 and depth < depths[row, column]:
                    depths[row, column], materials[row, column] = depth, first_material + material
                    normals[row, column] = across, down, height


def sample_texture(images, random, min_fraction, max_fraction):
    """Return a square of a random image, whose side is in this range of the image's, resized to `SIZE`."""
    image = images[random.integers(len(images))].read()
    side = max(int(min(image.shape[:2]) * random.uniform(min_fraction, max_fraction)), 4)
    top, left = random.integers(np.array(image.shape[:2]) - side + 1)
    square = np.rot90(image[top : top + side, left : left + side], random.integers(4))
    return cv2.resize(square, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC).astype(np.float32)


def sample_colours(random):
    """Return one BGR colour for each material."""
    brightnesses = np.where(
        random.random(MATERIAL_COUNT) < 0.4,
        random.uniform(15, 70, MATERIAL_COUNT),
        random.uniform(70, 270, MATERIAL_COUNT),
    )
    tints = 1 - random.random((MATERIAL_COUNT, 3)) * random.choice([0.1, 0.3, 0.9], (MATERIAL_COUNT, 1))
    colours = brightnesses[:, None] * tints
    colours[SKIN] = colours[FACE] = random.uniform(80, 235) * np.array([0.6, 0.73, 1])
    hair_brightness = random.uniform(8, 55) if random.random() < 0.7 else random.uniform(55, 190)
    colours[HAIR] = hair_brightness * (1 - random.random() * np.array([0.5, 0.27, 0]))
    colours[CROWN] = colours[random.choice([HAIR, TOP, BAG, SKIN], p=[0.8, 0.07, 0.1, 0.03])]
    return colours


def render_scene(images, random):
    """Return an image, and its COCO annotations."""
    camera_height, tilt = random.uniform(2.3, 4.2), random.uniform(0, 0.6) * (random.random() < 0.5)
    focal_length = SIZE / 2 / np.tan(np.radians(random.uniform(25, 50)))
    camera = Rotation.from_euler("x", np.pi + tilt)
    depths, materials = np.full((SIZE, SIZE), 99, np.float32), np.full((SIZE, SIZE), -1)
    normals, positions = np.zeros((SIZE, SIZE, 3), np.float32), []
    person_count, object_count = random.integers(1, 5), random.integers(0, 4)
    for index in range(person_count + object_count):
        ray = camera.apply([*random.uniform(-0.48, 0.48, 2) * SIZE / focal_length, 1])
        position = ray[:2] * (camera_height - 1.2) / max(-ray[2], 0.3)
        if any(np.linalg.norm(position - other) < 0.55 for other in positions):
            continue
        positions.append(position)
        spheres = create_person(random) if index < person_count else create_object(random)
        spheres = transform_spheres(
            spheres, (0, 0, random.uniform(0, 2 * np.pi)), (*position, -camera_height)
        )
        spheres[:, :3] = camera.apply(spheres[:, :3], inverse=True)
        rasterise_spheres(spheres, focal_length, index * MATERIAL_COUNT, depths, materials, normals)
    colours = np.vstack([sample_colours(random) for _ in range(person_count + object_count)])
    return shade_scene(images, colours, depths, materials, normals, random), create_annotations(
        materials, person_count
    )


def shade_scene(images, colours, depths, materials, normals, random):
    floor = sample_texture(images, random, *((0.05, 0.3) if random.random() < 0.6 else (0.3, 1)))
    floor += (floor.mean(axis=(0, 1)) - floor) * random.uniform(0, 0.7) * (random.random() < 0.4)
    mask = (materials >= 0).astype(np.float32)
    shadow = cv2.warpAffine(mask, np.column_stack([np.eye(2), random.normal(0, 12, 2)]), (SIZE, SIZE))
    floor *= 1 - random.uniform(0, 0.6) * cv2.GaussianBlur(shadow, None, random.uniform(2, 10))[..., None]

    pattern = sample_texture(images, random, 0.3, 1)
    pattern = np.log((pattern + 30) / (cv2.blur(pattern, (25, 25)) + 30)).mean(axis=2)
    contrasts = random.uniform(0.15, 1.2, len(colours))
    contrasts[SKIN::MATERIAL_COUNT] = contrasts[FACE::MATERIAL_COUNT] = 0.1
    light = np.array([*random.normal(0, 0.5, 2), 1])
    ambient = random.uniform(0.35, 0.85)
    diffuse = np.maximum(cv2.GaussianBlur(normals, None, 1.5) @ (light / np.linalg.norm(light)), 0)
    nearby_depths = cv2.blur(depths * mask, (21, 21)) / np.maximum(cv2.blur(mask, (21, 21)), 1e-3)
    occlusion = 1 - np.clip(2 * (depths - nearby_depths), 0, 0.45)
    shading = (ambient + (1 - ambient) * diffuse) * occlusion * np.exp(contrasts[materials] * pattern)
    foreground = (colours[materials] * shading[..., None]).astype(np.float32)
    image = np.where(mask[..., None] > 0, foreground, floor)
    return cv2.GaussianBlur(image, None, random.uniform(0.6, 1.8)).clip(0, 255).astype(np.uint8)


def create_annotations(materials, person_count):
    annotations = []
    for index in range(person_count):
        body = materials // MATERIAL_COUNT == index
        head = body & np.isin(materials % MATERIAL_COUNT, (FACE, CROWN))
        torso = body & (materials % MATERIAL_COUNT == TOP)
        is_ignored = int((head | torso).sum() < MIN_VISIBLE_PIXELS)
        for category, mask in zip(CATEGORIES, (body, head), strict=True):
            if mask.any():
                box = cv2.boundingRect(mask.view(np.uint8))
                annotations.append({"category_id": category["id"], "bbox": box, "iscrowd": is_ignored})
    return annotations


def main(output_directory, count, *set_paths):
    sets = [load_set(Path(path), "person") for path in set_paths]
    empty_images = [image for labelled in sets for image in labelled.pictures if not len(image.boxes)]
    Path(output_directory, "images").mkdir(parents=True)
    coco = {"categories": CATEGORIES, "images": [], "annotations": []}
    for index in range(int(count)):
        image, annotations = render_scene(empty_images, np.random.default_rng(index))
        name = f"images/{index:05d}.webp"
        cv2.imwrite(str(Path(output_directory, name)), image, [cv2.IMWRITE_WEBP_QUALITY, 70])
        coco["images"].append({"id": index, "file_name": name})
        coco["annotations"] += [annotation | {"image_id": index} for annotation in annotations]
    Path(output_directory, "labels.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    main(*sys.argv[1:])
