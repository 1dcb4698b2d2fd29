"""Exports the nets as ONNX files, or scenarios as OpenSCENARIO and OpenDRIVE files."""

from dataclasses import replace
from pathlib import Path

from ..nets.folder import find_model, load_control, load_perception, own_nets, perception_folder
from ..nets.net import CONTROL_NETS, Net
from ..nets.onnx_export import ONNX_TOLERANCE, max_onnx_error, to_onnx
from ..openscenario.export import to_openscenario
from ..perception.selector import SELECTOR_FILE, load_selector
from ..scenario.case import Case
from ..scenario.format import SCENARIO_PARAMS
from ..scenario.model import Scenario
from ..support.errors import AccError
from ..support.files import file_name, replacing, write_text
from .job import Job, Outcome
from .variants import cases_of, numbered_if_equal, variants_of


def export(job: Job) -> Outcome:
    # A scenario in a parameter file does not count: it is there for the modes that drive.
    return _export_scenarios(job) if "scenario" in job.options.given or job.scenarios else _export_nets(job)


def _export_nets(job: Job) -> Outcome:
    """Each file is checked against NumPy before it is written."""
    folder = job.params.models_dir
    nets = {path.stem: Net.load(path) for path in own_nets(folder)}
    has_mpc = find_model(folder, CONTROL_NETS["nn-mpc"]).exists()
    has_others = has_mpc or bool(nets)
    nets = {
        "perception": load_perception(perception_folder(folder) if nets and not has_mpc else folder)
    } | nets
    if find_model(folder, "control.npz").exists() or not has_others:
        nets["control"] = load_control(folder)
    if has_mpc:
        nets["mpc_control"] = load_control(folder, CONTROL_NETS["nn-mpc"])
    if selector := load_selector(job.params):
        nets["selector"] = selector
        if not (Path(folder) / SELECTOR_FILE).exists():
            job.say(f"{folder} has no {SELECTOR_FILE}, so the shipped selector is exported")

    written = []
    for name, net in nets.items():
        graph = to_onnx(net, name)
        difference = max_onnx_error(net, graph)
        if not difference <= ONNX_TOLERANCE:
            raise AccError(
                f"onnxruntime and NumPy differ by {difference:.1e} on {name}. Upgrade onnxruntime."
            )
        path = job.writing(Path(job.params.out) / f"{name}.onnx")
        with replacing(path) as scratch:
            scratch.write_bytes(graph)
        job.say(f"- inputs: {', '.join(net.inputs)}\n- outputs: {', '.join(net.outputs)}")
        job.say(f"- onnxruntime and NumPy differ by at most {difference:.1e}")
        ports = {"inputs": net.inputs, "outputs": net.outputs}
        written.append({"path": str(path), **ports, "max_difference": difference})
    return Outcome({"models": written})


def _export_scenarios(job: Job) -> Outcome:
    cases = cases_of(job, variants_of(job, "classic")[:1])[0]
    names = [file_name(*name) for name in numbered_if_equal([[case.scenario.name] for case in cases])]
    texts: dict[Path, str] = {}
    notes: list[str] = []
    written = []
    for case, name in zip(cases, names, strict=True):
        files = to_openscenario(_as_driven(case), f"{name}.xodr")
        road, scenario = (Path(job.params.out) / f"{name}{suffix}" for suffix in (".xodr", ".xosc"))
        texts |= {road: files.road, scenario: files.scenario}
        notes += files.notes
        written.append({"scenario": str(scenario), "road": str(road), "notes": files.notes})
    job.backups.before_writing_together(texts)
    for path, text in texts.items():
        write_text(job.writing(path), text)
    for note in dict.fromkeys(notes):
        job.say(note)
    return Outcome({"scenarios": written})


def _as_driven(case: Case) -> Scenario:
    """The scenario with the settings that the user gave, so that the file alone gives the same run."""
    scenario, params = case.scenario, case.params
    given = {key: getattr(params, key) for key in SCENARIO_PARAMS if key in params.given}
    if not (params.seed or "seed" in scenario.params):  # every case counts its seed as given
        given.pop("seed", None)
    ego = replace(scenario.ego, set_speed=case.v_set)
    return replace(scenario, ego=ego, params={**scenario.params, **given})
