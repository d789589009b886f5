"""The peers, each on one core. `speed.py` starts this, for Haar in an environment without surveil.

python benchmarks/peers.py PEER CLIP [--every N] [--scale S] [--part I N]
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import cv2

MODELS = Path(__file__).resolve().parents[2] / "shared" / "peers"
SMALLEST_FACE = 24

Find = Callable[[Any], list[list[float]]]


def yunet_onnx(name: str, min_score: float) -> Find:
    from surveil.detectors.yunet import YuNet

    detector = YuNet(MODELS / name, min_size=SMALLEST_FACE, min_score=min_score)
    return lambda image: detector.detect(image).boxes.tolist()


def yolox() -> Find:
    from surveil.detectors.yolo import Yolo

    detector = Yolo(MODELS / "yolox_nano.onnx", min_size=8, min_score=0.5)
    return lambda image: detector.detect(image).boxes.tolist()


def yunet_opencv() -> Find:
    detector = cv2.FaceDetectorYN.create(str(MODELS / "yunet_s.onnx"), "", (320, 320), 0.6)

    def find(image: Any) -> list[list[float]]:
        detector.setInputSize(image.shape[1::-1])
        faces = detector.detect(image)[1]
        return [] if faces is None else faces[:, :4].tolist()

    return find


def haar() -> Find:
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")

    def find(image: Any) -> list[list[float]]:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return [box.tolist() for box in cascade.detectMultiScale(grey, 1.2, minSize=(SMALLEST_FACE,) * 2)]

    return find


PEERS: dict[str, Callable[[], Find | None]] = {
    "yunet-onnx": lambda: yunet_onnx("yunet_s.onnx", 0.6),
    "yunet-opencv": yunet_opencv,
    "haar": haar,
    "yolox": yolox,
    "reference": lambda: yunet_onnx("yunet_n.onnx", 0.8),
    "decode": lambda: None,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("clip")
    parser.add_argument("--every", type=int, default=1, help="detect in every Nth frame, and hold the boxes")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--part", type=int, nargs=2, default=(0, 1), help="take frame I of every N")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    find, (part, parts), scale = PEERS[arguments.peer](), arguments.part, arguments.scale
    frames, boxes, detecting = {}, [], 0.0
    with av.open(arguments.clip) as container:
        container.streams.video[0].thread_count = 1
        print("ready", flush=True)
        sys.stdin.readline()
        started = time.perf_counter()
        for number, frame in enumerate(container.decode(video=0)):
            if number % parts != part:
                continue
            if find and number % arguments.every == 0:
                image = cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_YUV2BGR_I420)
                image = image if scale == 1 else cv2.resize(image, None, fx=scale, fy=scale)
                before = time.perf_counter()
                boxes = [[side / scale for side in box] for box in find(image)]
                detecting += time.perf_counter() - before
            frames[number] = boxes
    print(json.dumps({"seconds": time.perf_counter() - started, "detecting": detecting, "frames": frames}))


if __name__ == "__main__":
    main()
