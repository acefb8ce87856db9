"""`diagnose`: check captures, or a pair, before the camera is moved."""

import logging
from dataclasses import dataclass
from pathlib import Path

import hydra

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.camera.checks import check_frame
from polrr.camera.reader import Reader, require_same_size
from polrr.commands.common import fail_on, input_captures
from polrr.commands.job import job
from polrr.inference import diagnosis
from polrr.inference.diagnosis import Finding
from polrr.inference.result import Result
from polrr.inference.stream import Stream
from polrr.utils.errors import UserError
from polrr.utils.files import output_folder, refuse_existing, write_json
from polrr.utils.memory import fitting_in_memory

log = logging.getLogger(__name__)

SUBTRACTION = "subtraction.png"


@dataclass
class Config:
    input: str
    reflection: str | None
    output: str | None
    camera: Camera


@hydra.main(config_name="diagnose")
@job(Config)
def main(config: Config) -> None:
    captures = input_captures(config.input, config.camera, config.output)
    scenes = [{capture.name: capture} for capture in captures]
    if config.reflection:
        captures += input_captures(config.reflection, config.camera, config.output)
        if len(captures) != 2:
            raise UserError("With reflection=, input= and reflection= must each be one capture.")
        scenes = [dict(zip(("mixed", "reflection"), captures, strict=True))]
    output = output_folder(config.output, "diagnose")
    names = ["findings.json", *(name for each in scenes for name in each)]
    refuse_existing(output / name for name in names + [SUBTRACTION] * bool(config.reflection))
    reader = Reader(captures, config.camera)

    findings: dict[str, list[Finding]] = {}
    failures = []
    for scene in scenes:
        try:
            with fitting_in_memory(str(next(iter(scene.values())))):
                findings |= _diagnose(scene, reader, output)
        except UserError as error:
            failures.append(error)
    if findings:
        listed = {name: [each._asdict() for each in found] for name, found in findings.items()}
        write_json(output / "findings.json", listed)
        problems = sum(each.is_problem for found in findings.values() for each in found)
        log.info(f"Problems found: {problems}. Pictures and findings.json are in {output}.")
    fail_on(failures, len(scenes))


def _diagnose(scene: dict[str, Capture], reader: Reader, output: Path) -> dict[str, list[Finding]]:
    captures = list(scene.values())
    frames = list(map(reader.matched, captures, reader.load(captures), strict=True))
    require_same_size(frames[0], frames[-1])
    findings = {}
    for (name, capture), frame in zip(scene.items(), frames, strict=True):
        own = check_frame(frame, frame.header.tag.camera() if frame.header.tag else reader.camera)
        # What the reader would refuse is exactly what the user has come to see.
        misreading = own.misreading(reader.checks_beside(capture, frame, own))
        findings[name] = diagnosis.shot_findings(frame, own, misreading)
        if frame is frames[0] and not misreading:
            findings[name].append(_outlook(Stream(device="cpu").process(frame)))
    shots = [frame.frames() for frame in frames]
    for name, shot in zip(scene, shots, strict=True):
        diagnosis.write_shot_pictures(shot, output / name)
    if len(shots) == 2:
        findings["pair"] = diagnosis.pair_findings(shots[0], shots[1])
        diagnosis.write_pair_picture(shots[0], shots[1], output / SUBTRACTION)
    for name, found in findings.items():
        lines = (
            f"  {'PROBLEM' if bad else '':<8}{check + ':':<11}{text}" for check, bad, text in found
        )
        log.info("\n".join([name, *lines]))
    return findings


def _outlook(result: Result) -> Finding:
    """What the shipped model expects to make of the shot."""
    glass = f"it sees glass in {result.maps['glass'].mean():.0%} of the view"
    sound = f"expected error {result.expected_error:.3f}; {glass}"
    return Finding("outlook", bool(result.advice), result.advice or sound)
