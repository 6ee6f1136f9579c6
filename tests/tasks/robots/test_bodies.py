from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import symprobe
from symprobe import SymprobeError

pytest.importorskip("mujoco")


def words(values):
    return " ".join(map(str, np.ravel(values)))


def random_robot(path, seed, error=0.0, fault=None):
    """Writes a URDF whose links have random frames, and whose joints have random names and order.

    Returns each joint's partner and sign. The mirror is across x or y.
    """
    rng, elements, expected = np.random.default_rng(seed), ['<link name="base"/>'], {}
    flip = np.where(np.arange(3) == rng.integers(2), -1, 1)

    def add(parent, place, axis, limits, centre, slides=False):
        name, frame = f"j{rng.integers(10**9)}", Rotation.random(random_state=rng)
        parent_name, parent_place, parent_frame = parent
        place = place + error * rng.normal(size=3) / 3**0.5
        elements.append(
            f'<link name="{name}_link"><inertial><mass value="1"/>'
            f'<origin xyz="{words(frame.inv().apply(centre - place))}"/>'
            '<inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>'
            '<collision><geometry><mesh filename="package://no/such.dae"/></geometry></collision></link>'
            f'<joint name="{name}" type="{"prismatic" if slides else "revolute"}">'
            f'<parent link="{parent_name}"/><child link="{name}_link"/>'
            f'<origin xyz="{words(parent_frame.inv().apply(place - parent_place))}" '
            f'rpy="{words((parent_frame.inv() * frame).as_euler("xyz"))}"/>'
            f'<axis xyz="{words(frame.inv().apply(axis))}"/>'
            f'<limit lower="{min(limits)}" upper="{max(limits)}" effort="9" velocity="9"/></joint>'
        )
        return name, (f"{name}_link", place, frame)

    spine = [("base", np.zeros(3), Rotation.identity())]
    for axis in np.eye(3)[rng.integers(3, size=rng.integers(4))]:
        place = spine[-1][1] + rng.normal(size=3) * 0.15 * (flip > 0)
        name, link = add(spine[-1], place, axis, [-1, 1], place)
        expected[name] = name, int(-flip @ axis)
        spine.append(link)
    for limb in range(rng.integers(1, 4)):
        left = right = spine[rng.integers(len(spine))]
        place, length = left[1], rng.integers(2, 7)
        for number in range(length):
            place, axis = (
                place + rng.normal(size=3) * 0.12,
                Rotation.random(random_state=rng).as_matrix()[0],
            )
            limits, centre = rng.uniform(0.1, 2, 2) * [-1, 1], place + rng.normal(size=3) * 0.05
            slides, sign = rng.random() < 0.1, int(rng.choice([-1, 1]))
            broken = fault if (limb, number) == (0, length - 1) else None
            one, left = add(left, place, axis, limits, centre, slides)
            aside = np.cross(axis, [0, 0, 1]) / np.linalg.norm(np.cross(axis, [0, 0, 1]))
            image = (
                flip * (axis + (broken == "tilted") * 0.364 * aside) * (sign if slides else -sign)
            )
            shift = (broken == "shifted") * 0.3 * aside
            if broken != "missing":
                other, right = add(
                    right,
                    flip * (place + shift),
                    image,
                    sign * limits,
                    flip * (centre + shift),
                    slides,
                )
                expected |= {one: (other, sign), other: (one, sign)}
    path.write_text(f'<robot name="random">{"".join(rng.permutation(elements))}</robot>')
    return expected


def partners(found):
    actions = found.symmetries[found.symmetries.kind == "action"]
    return {row.name: (row.to_name, row.sign) for row in actions.itertuples()}


@pytest.mark.parametrize("seed", range(12))
def test_random_robots_get_their_planted_mirror_and_broken_ones_none(seed, tmp_path):
    expected = random_robot(path := tmp_path / "robot.urdf", seed)
    found = symprobe.discover(path)
    assert partners(found) == expected and found.asymmetries.empty
    assert list(found.joints.joint) == sorted(
        expected, key=lambda j: path.read_text().index(f'"{j}"')
    )
    random_robot(path, seed, fault=["missing", "tilted", "shifted"][seed % 3])
    found = symprobe.discover(path)
    assert found.symmetries.empty and "has no mirror" in repr(found) and not found.generators


LEG = """
<body pos="0 {y} 0"><inertial pos="0 0 -.1" mass="{mass}" diaginertia=".02 .02 .02"/>
  <joint name="{side}_roll" axis="1 0 0" range="{roll}" damping="{damping}"/>
  <body pos="0 0 {knee}"><inertial pos="{centre} 0 -.1" mass="1" diaginertia="{inertia}"/>
    <joint name="{side}_knee" axis="0 1 0" range="0 2" stiffness="{spring}" armature="{armature}"/>
    <geom size="{foot}" pos="0 0 -.45" friction="{friction}" {contact}/>
    <geom type="mesh" mesh="gone"/>
  </body>
</body>"""
USUAL = {
    **{"mass": 2, "damping": 1, "knee": -0.5, "centre": 0, "inertia": ".01 .01 .01", "spring": 5},
    **{"armature": 0.1, "foot": 0.05, "friction": 1, "gear": 50, "contact": "", "motor": ""},
}


def biped(folder, driven=("l_roll", "l_knee", "r_roll", "r_knee"), **right):
    """Its size is 1 m. The right leg takes the changes."""
    own = USUAL | {"roll": "-1 .5"} | right
    legs = LEG.format(side="l", y=0.1, roll="-.5 1", **USUAL) + LEG.format(side="r", y=-0.1, **own)
    motors = {joint: f'<general joint="{joint}" gear="50"/>' for joint in driven}
    motors["r_knee"] = f'<general joint="r_knee" gear="{own["gear"]}" {own["motor"]}/>'
    (folder / "legs.xml").write_text(f"<mujoco>{legs}</mujoco>")
    (path := folder / "biped.xml").write_text(
        '<mujoco><compiler angle="radian"/><asset><mesh name="gone" file="gone.stl"/></asset>'
        '<worldbody><body pos="3 2 1" euler="0 0 .4"><freejoint/><inertial pos="0 0 0" mass="5" '
        'diaginertia="1 1 1"/><include file="legs.xml"/></body></worldbody><actuator>'
        f"{''.join(map(motors.get, driven))}</actuator></mujoco>"
    )
    return path


@pytest.mark.parametrize(
    ("change", "joint", "quantity", "gap"),
    [
        ({"mass": 2.5}, "roll", "mass", 0.2),
        ({"centre": 0.02}, "knee", "centre", 0.02),
        ({"inertia": ".02 .02 .02"}, "knee", "inertia", 0.5),
        ({"roll": "-.5 1"}, "roll", "range", 0.25),
        ({"spring": 0}, "knee", "spring", 1),
        ({"damping": 0.9}, "roll", "damping", 0.1),
        ({"armature": 0.4}, "knee", "armature", 0.75),
        ({"gear": 40}, "knee", "gear", 0.2),
        ({"foot": 0.04}, "knee", "geoms", 0.2),
        ({"friction": 0.5}, "knee", "friction", 0.5),
        ({"contact": 'contype="0" conaffinity="0"'}, "knee", "contact", 1),
        ({"contact": 'condim="6"'}, "knee", "contact", 0.5),
        ({"motor": 'dyntype="filter" dynprm=".1"'}, "knee", "gain", 1),
        ({"motor": 'biastype="affine" biasprm="0 0 -.01"'}, "knee", "gain", 1),
    ],
)
def test_the_audit_has_the_one_difference_that_was_planted(tmp_path, change, joint, quantity, gap):
    (row,) = symprobe.discover(biped(tmp_path, **change)).asymmetries.itertuples()
    assert (row.joint, row.other_joint, row.quantity) == (f"l_{joint}", f"r_{joint}", quantity)
    assert row.gap == pytest.approx(gap, abs=1e-3)


def test_a_limit_on_controls_is_mirrored_before_it_is_compared(tmp_path):
    path = biped(tmp_path, ["r_knee", "l_knee"], gear=-50)
    text = path.read_text().replace('gear="50"', 'gear="50" ctrlrange="0 1"')
    for limits, expected in ("-1 0", []), ("0 1", ["ctrlrange"]):
        path.write_text(text.replace('gear="-50"', f'gear="-50" ctrlrange="{limits}"'))
        assert list(symprobe.discover(path).asymmetries.quantity) == expected


@pytest.mark.parametrize("change", [{"gear": -50}, {"motor": 'gainprm="-1"'}])
def test_a_motor_that_drives_backwards_changes_the_sign_of_its_action(tmp_path, change):
    options = {"joints": ["r_knee", "l_knee"], "layout": layout(("joints", 2), ("action", 2))}
    found = symprobe.discover(biped(tmp_path, **change), **options)
    (mirror,) = found.generators
    assert mirror.actions(np.array([1.0, 2])).tolist() == [-2, -1]
    assert mirror.observations(np.array([1.0, 2, 3, 4])).tolist() == [2, 1, -4, -3]
    assert "'r_knee' drive backwards" in repr(found)
    # With the default pose 0.1 and 0.3, these controls hold both knees at 0.5.
    (mirror,) = symprobe.discover(
        biped(tmp_path, **change),
        joints=options["joints"],
        default_pose=[0.1, 0.3],
        action_scale=[1],
    ).generators
    assert mirror.actions(np.array([-0.4, 0.2])) == pytest.approx([-0.4, 0.2])


def test_actions_follow_the_actuators_and_an_observation_must_say_which_it_follows(tmp_path):
    path, values = (
        biped(tmp_path, order := ["r_knee", "l_knee", "l_roll", "r_roll"]),
        np.arange(1.0, 9),
    )
    (mirror,) = symprobe.discover(path, layout=layout(("qpos", 4), ("action", 4))).generators
    assert mirror.actions(values[:4]).tolist() == [2, 1, -4, -3]
    assert mirror.observations(values).tolist() == [-3, 4, -1, 2, 6, 5, -8, -7]
    with pytest.raises(SymprobeError, match=f"pass --joints {' '.join(order)}.*`qpos`"):
        symprobe.discover(path, layout=layout(("joints", 4)))
    (mirror,) = symprobe.discover(path, layout=layout(("joints", 4)), joints=order).generators
    assert mirror.observations(values[:4]).tolist() == [2, 1, -4, -3]


@pytest.mark.parametrize("driven", [["r_knee"], ["l_knee", "r_knee", "l_knee", "r_knee"]])
def test_actuators_that_are_not_one_for_each_joint_leave_the_actions_open(tmp_path, driven):
    with pytest.raises(SymprobeError, match="--joints l_roll l_knee r_roll r_knee"):
        symprobe.discover(biped(tmp_path, driven))


def test_the_file_of_ant_gives_the_map_of_the_actions_that_its_twin_episodes_confirm():
    played = symprobe.discover("Ant-v5").generators[0]
    derived = symprobe.discover(gym.make("Ant-v5").unwrapped.fullpath).generators[0]
    assert str(derived.actions) == str(played.actions) == "swap 0 ↔ −2, 1 ↔ 3, 4 ↔ −6, 5 ↔ 7"


def test_a_joint_on_one_side_only_is_named(tmp_path):
    found = symprobe.discover(biped(tmp_path), joints=["l_roll", "r_roll", "l_knee"])
    assert "No joint lies at the image of l_knee." in repr(found)


def test_a_plane_that_the_user_names_may_be_from_top_to_bottom(tmp_path):
    limb = '<body pos=".1 .1 {}"><joint axis="0 1 0"/><geom size=".1"/></body>'.format
    (path := tmp_path / "a.xml").write_text(
        '<mujoco><worldbody><body><joint axis="0 0 1"/><geom size=".1"/>'
        f"{limb(0.5)}{limb(-0.5)}</body></worldbody></mujoco>"
    )
    assert list(symprobe.discover(path, across="z").joints.sign) == [1, -1, -1]


def layout(*rows, columns=("term", "kind", "size")):
    return pd.DataFrame([("term", *row) for row in rows], columns=columns)


@pytest.mark.parametrize(
    ("kind", "size", "image"),
    [
        ("joints", 4, [-3, 4, -1, 2]),
        ("joints", 8, [-3, 4, -1, 2, -7, 8, -5, 6]),
        ("vector", 3, [1, -2, 3]),
        ("Axial", 3, [-1, 2, -3]),
        ("even", 2, [1, 2]),
        ("odd", 2, [-1, -2]),
        ("pair", 4, [3, 4, 1, 2]),
        ("vector_pair", 6, [4, -5, 6, 1, -2, 3]),
        ("quaternion_wxyz", 4, [1, -2, 3, -4]),
        ("quaternion_xyzw", 4, [-1, 2, -3, 4]),
        ("grid_xy", "2x3", [3, 2, 1, 6, 5, 4]),
        ("grid_yx", "2x3", [4, 5, 6, 1, 2, 3]),
    ],
)
def test_each_kind_of_term(tmp_path, kind, size, image):
    (mirror,) = symprobe.discover(biped(tmp_path), layout=layout((kind, size))).generators
    assert mirror.observations(np.arange(1.0, len(image) + 1)).tolist() == image


def test_histories_of_a_term_and_of_the_whole_observation(tmp_path):
    terms = layout(("pair", 2, 2), ("odd", 1, None), columns=["term", "kind", "size", "history"])
    (mirror,) = symprobe.discover(biped(tmp_path), layout=terms, frames=2).generators
    assert mirror.observations(np.arange(10.0)).tolist() == [1, 0, 3, 2, -4, 6, 5, 8, 7, -9]


def test_a_lopsided_default_pose_mirrors_the_true_angles(tmp_path):
    default, angles = np.array([0.1, 0.5, 0.2, 0.3]), np.array([0.4, 0.3, 0.2, 0.1])
    image, body = np.array([-0.2, 0.1, -0.4, 0.3]), biped(tmp_path)
    terms = layout(("pose", 4, 2), ("action", 4, None), columns=["term", "kind", "size", "scale"])
    table = symprobe.discover(
        body, layout=terms, default_pose=default, action_scale=[0.25]
    ).symmetries
    actions = (np.array([angles, image]) - default) / 0.25
    seen = np.hstack([2 * (np.array([angles, image]) - default), actions])
    found = symprobe.Augmenter(table)(seen[:1], actions[:1])
    assert np.allclose(found[0], seen) and np.allclose(found[1], actions)
    with pytest.raises(SymprobeError, match="--action-scale"):
        symprobe.discover(body, layout=terms, default_pose=default)
    with pytest.raises(SymprobeError, match="give the kind `pose`"):
        symprobe.discover(
            body, layout=layout(("joints", 4)), default_pose=default, action_scale=[1]
        )


def test_the_command_shows_the_order_and_names_wrong_entries(command, tmp_path):
    layout(("joints", 2), ("odd", 1)).to_csv("layout.csv", index=False)
    (tmp_path / "mine.csv").write_text(
        "kind,from,to\nobservation,0,1\nobservation,1,0\naction,0,1\naction,1,0\n"
    )
    options = "--layout", "layout.csv", "--joints", "r_knee", "l_knee"
    printed = command(
        "discover", biped(tmp_path), *options, "--generators", "mine.csv", "--out", "a"
    )
    assert "wrong in 1 entry" in printed and "should be −term (2), not term (2)" in printed
    assert "that of --joints: r_knee, l_knee" in printed
    for _ in range(2):  # the same command may write to its own folder again
        assert "Report" in command("discover", "biped.xml", *options, "--out", "twice")
    again = command("discover", "biped.xml", *options, "--generators", "a/symmetries.csv")
    assert (
        "right in every entry" in again
        and "Where the sides" in (tmp_path / "a/report.html").read_text()
    )
    knees = biped(tmp_path, ["r_knee", "l_knee"])
    assert "that of the file's actuators: r_knee, l_knee" in command("discover", knees)
    with pytest.raises(
        SymprobeError, match="maps 3 coordinates of an observation, but here it has 5"
    ):
        symprobe.Augmenter("a/symmetries.csv")(np.ones((1, 5)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"joints": ["l_knee", "elbow"]}, "no moving joint 'elbow'"),
        ({"joints": ["l_knee", "l_knee"]}, "more than once"),
        ({"layout": layout(("joints", 6))}, "line 2: term has 6 values, but one 'joints' has 4"),
        ({"layout": layout(("quaternion", 4))}, "quaternion_wxyz"),
        ({"layout": layout(("pair", 3))}, "has 3 values"),
        ({"layout": layout(("grid_xy", 6))}, "like 17x11"),
        ({"layout": layout(("odd", 10**12))}, "up to 100,000"),
        ({"slip": 0.1}, "does not apply to a body"),
    ],
)
def test_bad_options_name_their_fault(tmp_path, options, message):
    with pytest.raises(SymprobeError, match=message):
        symprobe.discover(biped(tmp_path), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<robot", "not a readable URDF"),
        ("<sdf/>", "begins with <sdf>"),
        ('<robot xmlns:x="http://ros.org/wiki/xacro"><x:leg/></robot>', "Expand them"),
        ('<robot name="a"><link name="b"/></robot>', "no joint that turns"),
    ],
)
def test_files_that_are_no_bodies(tmp_path, text, message):
    (tmp_path / "a.urdf").write_text(text)
    with pytest.raises(SymprobeError, match=message):
        symprobe.discover(tmp_path / "a.urdf")


def test_published_robots(shared_data):
    robots = shared_data / "robots"
    go2 = symprobe.discover(robots / "bodies/go2.urdf").generators[0]
    assert go2.actions(np.arange(1.0, 13)).tolist() == [-4, 5, 6, -1, 2, 3, -10, 11, 12, -7, 8, 9]
    icub = symprobe.discover(robots / "bodies/icub.urdf").asymmetries.iloc[0]
    assert (icub.other_joint, icub.quantity, icub.gap) == ("r_hip_yaw", "inertia", 1)
    g1 = robots / "holosoma-g1"
    for name, wrong in ("mirror", []), ("trainer-mirror", [35, 36, 98, 99]):
        options = {"layout": g1 / "layout.csv", "generators": g1 / f"{name}.csv"}
        assert list(symprobe.discover(g1 / "g1_29dof.urdf", **options).mistakes.to) == wrong


@pytest.mark.parametrize("name", ["bodies/go2", "bodies/icub", "holosoma-g1/g1_29dof"])
def test_published_robots_with_their_joints_renamed_and_reordered(shared_data, tmp_path, name):
    tree, rng = (
        ElementTree.parse(path := shared_data / f"robots/{name}.urdf"),
        np.random.default_rng(0),
    )
    robot, names = tree.getroot(), {}
    robot[:] = [robot[place] for place in rng.permutation(len(robot))]
    for number, joint in enumerate(robot.findall("joint")):
        joint.set("name", names.setdefault(joint.get("name"), f"j{number}"))
    tree.write(tmp_path / "a.urdf")
    before = partners(symprobe.discover(path))
    expected = {names[one]: (names[other], sign) for one, (other, sign) in before.items()}
    assert expected and partners(symprobe.discover(tmp_path / "a.urdf")) == expected


def test_a_policys_metadata_gives_the_order_of_the_joints_and_the_default_pose(tmp_path):
    onnx = pytest.importorskip("onnx")
    ports = [[onnx.helper.make_tensor_value_info(name, 1, [1, 2])] for name in ("obs", "actions")]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Neg", ["obs"], ["actions"])], "a", *ports
    )
    model, policy = onnx.helper.make_model(graph), tmp_path / "policy.onnx"
    stored = {"joint_names": "r_knee,l_knee", "default_joint_pos": "0.1,0.3", "action_scale": "0.5"}
    onnx.helper.set_model_props(model, stored)
    onnx.save(model, policy)
    found = symprobe.discover(biped(tmp_path), policy=policy, layout=layout(("pose", 2)))
    assert "that of the policy: r_knee, l_knee" in repr(found)
    assert found.generators[0].actions(np.zeros(2)) == pytest.approx([0.4, -0.4])
    with pytest.raises(SymprobeError, match=r"layout has 3 values, but .* takes 2"):
        symprobe.discover(biped(tmp_path), policy=policy, layout=layout(("vector", 3)))


@pytest.mark.parametrize("name", ["a.mjcf", "é.XML"])
def test_an_mjcf_file_may_have_another_ending(tmp_path, name):
    text = biped(tmp_path).read_text()
    legs = (tmp_path / "legs.xml").read_text().removeprefix("<mujoco>").removesuffix("</mujoco>")
    (tmp_path / name).write_text(text.replace('<include file="legs.xml"/>', legs), "utf-8-sig")
    assert symprobe.discover(tmp_path / name).group == "C2"
