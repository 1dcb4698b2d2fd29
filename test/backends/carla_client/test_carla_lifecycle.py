"""However a run ends, the world is left running and empty, and the exit status says what happened."""

import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from carla_nn_car_following.support.errors import InputError, SimulatorError

carla = pytest.importorskip("carla")

from carla_nn_car_following.backends.carla_client import loading  # noqa: E402
from carla_nn_car_following.backends.carla_client import session as sessions  # noqa: E402
from carla_nn_car_following.backends.carla_client.connection import check_versions  # noqa: E402
from carla_nn_car_following.backends.carla_client.session import Session  # noqa: E402

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def driving(launch, server, *flags):
    """A run in real time that has passed t = 0.5 s."""
    process = launch(*server.flags(), "--scenario", "constant", "--trace", "trace.csv", *flags)
    assert any(line.startswith("   0.5 ") for line in process.stdout), process.stderr.read()
    return process


def ended(process):
    _, err = process.communicate(timeout=60)
    assert "Traceback" not in err, err
    return process.returncode, err


def spawn_bystander(server):
    world = server.world()
    blueprint = world.get_blueprint_library().find("vehicle.audi.a2")
    blueprint.set_attribute("role_name", "hero")
    return world.spawn_actor(blueprint, world.get_map().get_spawn_points()[-1])


@posix
@pytest.mark.parametrize(
    "signals",
    [["SIGINT"] * 20, *(pytest.param([name], marks=pytest.mark.slow) for name in ("SIGINT", "SIGTERM"))],
    ids=["again", "once", "term"],
)
def test_an_interrupt_cleans_up_and_saves_the_trace(server, launch, tmp_path, signals):
    process = driving(launch, server)
    for name in signals:
        process.send_signal(getattr(signal, name))
        time.sleep(0.002)
    assert ended(process)[0] == 130
    assert len((tmp_path / "trace.csv").read_text().splitlines()) > 10


@posix
@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3])
def test_an_interrupt_during_the_set_up_cleans_up(server, launch, delay):
    process = launch(*server.flags(), "--scenario", "cutin", "--sensors", "gnss,imu")
    world = server.world()
    while not world.get_settings().synchronous_mode:
        assert process.poll() is None
        time.sleep(0.002)
    time.sleep(delay)
    process.send_signal(signal.SIGINT)
    assert ended(process)[0] == 130


@posix
@pytest.mark.parametrize(
    ("traffic", "end"),
    [(0, "SIGKILL"), *(pytest.param(4, end, marks=pytest.mark.slow) for end in ("SIGKILL", "SIGUSR1"))],
    ids=["dead", "dead with traffic", "frozen with traffic"],
)
def test_losing_the_server_is_exit_3_with_the_trace_saved(
    start_standin, launch, tmp_path, request, traffic, end
):
    if traffic:
        request.getfixturevalue("isolation")
    server = start_standin()
    process = driving(launch, server, "--timeout", 1.5, "--traffic", traffic)
    server.process.send_signal(getattr(signal, end))
    status, err = ended(process)
    assert status == 3 and f"{server.host}:{server.port} stopped answering" in err
    assert len((tmp_path / "trace.csv").read_text().splitlines()) > 10


@pytest.mark.slow
@pytest.mark.parametrize("traffic", [0, 3])
def test_the_next_run_heals_a_crash_and_spares_other_peoples_cars(server, launch, request, caplog, traffic):
    if traffic:
        request.getfixturevalue("isolation")
    with server.backend("constant"):  # the town is loaded before the bystander comes
        pass
    bystander = spawn_bystander(server)
    process = driving(launch, server, "--no-rendering", "--traffic", traffic)
    with pytest.raises(SimulatorError, match="another client is ticking"):
        server.backend("constant")
    process.kill()
    process.wait()
    assert server.world().get_settings().synchronous_mode

    with server.backend("constant") as backend:
        assert backend.sense()[1].lead.gap[0] == pytest.approx(25, abs=0.3)
    assert f"removing its {4 + traffic} actors" in caplog.text
    assert [actor.id for actor in server.actors()] == [bystander.id]
    assert not server.world().get_settings().no_rendering_mode
    assert bystander.destroy()


def test_an_error_in_the_callers_code_cleans_up(server):
    before = signal.getsignal(signal.SIGINT)
    with pytest.raises(ZeroDivisionError), server.backend("cutin", sensors="imu") as backend:
        backend.tick()
        raise ZeroDivisionError
    backend.close()
    assert signal.getsignal(signal.SIGINT) is before


def test_an_ego_that_somebody_removes_is_an_error(server):
    with pytest.raises(SimulatorError, match="other client"), server.backend("constant") as backend:
        world = server.world()
        while not world.get_actors().filter("vehicle.tesla.*"):
            backend.tick()
        world.get_actors().filter("vehicle.tesla.*")[0].destroy()
        backend.tick()


def test_no_server_is_exit_3_with_host_port_and_remedy(cli, dead_port):
    result = cli("--host", "127.0.0.1", "--port", dead_port, "--timeout", 0.3)
    assert result.returncode == 3
    assert f"127.0.0.1:{dead_port}" in result.stderr and "Start CARLA" in result.stderr


def test_the_town_is_loaded_only_if_it_differs(start_standin, oval, other_town):
    server = start_standin()

    def episode_after(town):
        with server.backend("constant", town=town):
            return server.world().id

    first = server.world().id
    assert episode_after("Carla/Maps/oval") == episode_after(oval) == first
    assert first != episode_after(other_town) == episode_after(other_town)
    with pytest.raises(InputError, match="Did you mean 'Oval'"):
        episode_after("Ovall")
    assert server.actors() == []


@pytest.fixture
def other_town(oval, tmp_path):
    (tmp_path / "mine.xodr").write_text(oval.read_text().replace("lat_0=49", "lat_0=50"))
    return tmp_path / "mine.xodr"


@pytest.mark.slow
def test_a_crash_while_loading_is_noticed_and_its_usual_cause_named(start_standin, cli, other_town):
    server = replace(start_standin("--crash-loading"), town=other_town)
    result = cli(*server.flags(), "--timeout", 1.5)
    assert result.returncode == 3 and "while it loaded" in result.stderr
    assert "-quality-level=Low" in result.stderr


@posix
def test_an_interrupt_does_not_wait_for_a_town_to_load(start_standin, launch, other_town):
    process = launch(*replace(start_standin("--loading", 600), town=other_town).flags())
    assert any("loading" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert ended(process)[0] == 130


SLOW_EXIT = """
import sys, time
from carla_nn_car_following.cli.main import main

class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(3)  # Python is exiting by now, and the load ends meanwhile

lingering = Lingering()
sys.exit(main())
"""


@posix
@pytest.mark.slow
def test_an_interrupted_load_ends_cleanly_on_both_sides(start_standin, launch, other_town, tmp_path):
    (tmp_path / "slow_exit.py").write_text(SLOW_EXIT)
    server = replace(start_standin("--loading", 3), town=other_town)
    process = launch(*server.flags(), script=tmp_path / "slow_exit.py")
    assert any("loading" in line for line in process.stderr)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert ended(process)[0] == 130
    server.world()  # this waits for the load
    assert server.actors() == []


def test_a_slow_load_shows_progress(start_standin, other_town, monkeypatch, caplog):
    monkeypatch.setattr(loading, "PROGRESS_PERIOD", 0.2)
    caplog.set_level("INFO")
    server = start_standin("--loading", 0.5)
    with Session(server.params()) as session:
        session.take_over(str(other_town), rendering=True)
    assert "still loading" in caplog.text and server.actors() == []


def test_a_town_loads_in_a_world_that_was_left_synchronous(start_standin, other_town):
    server = start_standin()
    server.world().apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    with Session(server.params()) as session:
        session.take_over(str(other_town), rendering=True)
        assert "lat_0=50" in session.map.to_opendrive()
    assert server.actors() == []


def test_a_refused_load_gives_the_reason_of_the_server(start_standin, monkeypatch):
    monkeypatch.setattr(sessions, "load_for", lambda town, *_: loading.MapLoad(town, town))
    server = start_standin()
    with pytest.raises(SimulatorError, match="Map 'Atlantis' not found"):
        server.backend("constant", town="Atlantis")
    assert server.actors() == []


def test_a_load_that_never_ends_is_given_up(start_standin, other_town, monkeypatch):
    monkeypatch.setattr(sessions, "LOADING_TIMEOUTS", 0.05)
    monkeypatch.setattr(sessions, "PROBE_TIMEOUT", 0.1)
    with pytest.raises(SimulatorError, match=r"while it loaded .*mine\.xodr"):
        start_standin("--loading", 600).backend("constant", town=other_town)


def test_one_client_serves_all_cases_and_loads(start_standin, oval, other_town):
    server = start_standin("--max-clients", 1)
    for town, latitude in (oval, 49), (other_town, 50), (oval, 49):
        with Session(server.params()) as session:
            session.take_over(str(town), rendering=True)
            assert f"lat_0={latitude}" in session.map.to_opendrive()


@pytest.mark.slow
@pytest.mark.usefixtures("isolation")
def test_one_client_serves_the_check_and_the_traffic_manager(start_standin, cli, oval, other_town):
    server = start_standin("--max-clients", 2)
    assert cli("--mode", "check", *server.flags()).returncode == 0
    for town in oval, other_town:
        with server.backend("constant", town=town, traffic=2) as backend:
            assert backend.sense()[1].others.x.shape == (1, 3)


def test_a_tick_that_times_out_reconnects_once(start_standin, caplog):
    server = start_standin("--cut-off-at", 10, 20, 21)
    with pytest.raises(SimulatorError), Session(server.params(timeout=1)) as session:
        session.take_over("", rendering=True)
        first = session.snapshot.frame
        assert session.tick(12).frame == first + 13
        session.tick(10)
    assert caplog.text.count("Reconnecting") == 2 and server.actors() == []


@pytest.mark.slow
def test_a_run_goes_on_when_another_client_leaves_and_cuts_it_off(start_standin, launch):
    server = start_standin("--cut-off")
    process = driving(launch, server, "--duration", 2.5, "--timeout", 1.5)
    visit = f"import carla; carla.Client('127.0.0.1', {server.port}).get_world().wait_for_tick()"
    subprocess.run([sys.executable, "-c", visit], check=False)
    status, err = ended(process)
    assert status == 0 and err.count("Reconnecting") == 1 and server.actors() == []


@pytest.mark.slow
def test_a_load_survives_a_server_that_cuts_clients_off(start_standin, other_town, monkeypatch):
    monkeypatch.setattr(sessions, "SETUP_TIMEOUTS", 1)
    with start_standin("--cut-off").backend("constant", town=other_town, timeout=1.5) as backend:
        assert backend.sense()[1].lead.gap[0] == pytest.approx(25, abs=1)


@pytest.mark.slow
@pytest.mark.usefixtures("isolation")
def test_being_cut_off_with_traffic_ends_the_run_but_not_the_next(start_standin):
    server = start_standin("--cut-off-at", 400)
    cut_off = pytest.raises(SimulatorError, match="answers, but its world state stopped")
    with cut_off, server.backend("constant", traffic=2, timeout=1.5) as backend:
        for _ in range(400):
            backend.tick()
    with server.backend("constant", traffic=2, timeout=1.5):
        pass
    assert server.actors() == []


@pytest.mark.slow
def test_a_restarted_server_gets_a_new_client(start_standin):
    server = start_standin()
    Session(server.params()).close()
    server.process.kill()
    server.process.wait()
    with Session(start_standin("--port", server.port).params()) as session:
        session.take_over("", rendering=True)
        assert session.tick().timestamp.delta_seconds == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("server_version", "client_version", "remedy"),
    [
        ("0.9.15", "0.9.16", "pip install carla==0.9.15"),
        ("0.9.16", "0.9.15", "pip install carla==0.9.16"),
        ("0.9.15-dirty", "0.9.5", "pip install carla==0.9.15"),
        ("d7b45c1e1", "0.9.13", "pip install carla==0.9.16"),
        ("0.9.14", "0.9.14", "server and client of 0.9.15 or 0.9.16"),
        ("0.9.10.1", "0.9.16", "server and client of 0.9.15 or 0.9.16"),
        ("0.10.0", "0.10.0", "server and client of 0.9.15 or 0.9.16"),
    ],
)
def test_versions_that_would_fail_later_say_what_to_install(server_version, client_version, remedy):
    with pytest.raises(SimulatorError, match=remedy):
        check_versions(server_version, client_version, "here")


@pytest.mark.parametrize("version", ["0.9.15", "0.9.16"])
def test_a_supported_release_gives_no_warning(version, caplog):
    check_versions(f"{version}-dirty", version, "here")
    assert not caplog.text


def test_an_old_server_is_refused_before_it_is_touched(start_standin):
    with pytest.raises(SimulatorError, match=r"is CARLA 0\.9\.14"):
        Session(start_standin("--version", "0.9.14").params())


OTHERS_MANAGER = """
import carla, sys
client = carla.Client("127.0.0.1", int(sys.argv[1]))
manager = client.get_trafficmanager(8127)
manager.set_synchronous_mode(True)
print("ready", flush=True)
input()
"""


@pytest.mark.slow
@pytest.mark.usefixtures("isolation")
def test_a_traffic_manager_on_another_machine_is_not_used(start_standin, cli):
    server = start_standin("--manager", 8000, 8127)  # so port 8000 is free here, and yet taken
    command = [sys.executable, "-c", OTHERS_MANAGER, str(server.port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        try:
            assert any("ready" in line for line in other.stdout)
            flags = *server.flags(), "--traffic", 2, "--duration", 0.5, "--fast"
            refused = cli(*flags, "--tm-port", 8000)
            assert refused.returncode == 2 and "port 8000 is in use" in refused.stderr
            assert cli(*flags).returncode == 0 and server.actors() == []
        finally:
            other.kill()


def test_substeps_cover_the_step_or_it_is_refused(server):
    with server.backend("constant", dt=0.1) as backend:
        settings = server.world().get_settings()
        assert backend.sense()[1].lead.gap[0] == pytest.approx(25, abs=0.3)
    assert settings.synchronous_mode and settings.fixed_delta_seconds == 0.1
    assert settings.max_substep_delta_time * settings.max_substeps >= 0.1 and settings.substepping
    with (
        pytest.raises(InputError, match=r"at most 0\.16"),
        Session(replace(server.params(), dt=0.2)) as session,
    ):
        session.take_over("", rendering=True)
