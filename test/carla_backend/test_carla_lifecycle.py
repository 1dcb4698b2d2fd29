"""However a run ends, the world is left running and empty, and the exit status says what happened."""

import signal
import sys
import time
from dataclasses import replace

import pytest

from carla_nn_car_following.errors import InputError, SimulatorError

carla = pytest.importorskip("carla")

from carla_nn_car_following.backends.carla_client.session import Session  # noqa: E402

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def driving(launch, server, *flags):
    """A run in real time that has passed t = 0.5 s."""
    process = launch(*server.flags(), "--scenario", "constant", "--trace", "trace.csv", *flags)
    assert any(line.startswith("t   0.5") for line in process.stdout), process.stderr.read()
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
@pytest.mark.parametrize("signals", [["SIGINT"], ["SIGINT"] * 20, ["SIGTERM"]], ids=["once", "again", "term"])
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


@pytest.mark.parametrize("traffic", [0, pytest.param(4, marks=pytest.mark.slow)])
def test_losing_the_server_is_exit_3_with_the_trace_saved(start_standin, launch, tmp_path, request, traffic):
    if traffic:
        request.getfixturevalue("isolation")
    server = start_standin()
    process = driving(launch, server, "--timeout", 1.5, "--traffic", traffic, "--tm-port", 8124)
    server.process.kill()
    status, err = ended(process)
    assert status == 3 and f"{server.host}:{server.port} stopped answering" in err
    assert len((tmp_path / "trace.csv").read_text().splitlines()) > 10


@pytest.mark.parametrize("traffic", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_the_next_run_heals_a_crash_and_spares_other_peoples_cars(server, launch, request, caplog, traffic):
    if traffic:
        request.getfixturevalue("isolation")
    with server.backend("constant"):  # the town is loaded before the bystander comes
        pass
    bystander = spawn_bystander(server)
    process = driving(launch, server, "--no-rendering", "--traffic", traffic, "--tm-port", 8125)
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


def test_the_town_is_loaded_only_if_it_differs(start_standin, oval, tmp_path):
    server = start_standin()

    def episode_after(town):
        with server.backend("constant", town=town):
            return server.world().id

    first = server.world().id
    assert episode_after("Carla/Maps/oval") == episode_after(oval) == first
    (tmp_path / "mine.xodr").write_text(oval.read_text().replace("lat_0=49", "lat_0=50"))
    assert first != episode_after(tmp_path / "mine.xodr") == episode_after(tmp_path / "mine.xodr")
    with pytest.raises(InputError, match="Did you mean 'Oval'"):
        episode_after("Ovall")
    assert server.actors() == []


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
