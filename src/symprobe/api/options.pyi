# Generated from the settings by `make options`. Do not edit.

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

import numpy as np

from symprobe.settings.base import BaseSettings
from symprobe.support.arrays import Array
from symprobe.symmetry.files import Generators
from symprobe.tasks.finite.load import Observations
from symprobe.tasks.robots.layout import LayoutLike

Integer: TypeAlias = int | np.integer
Real: TypeAlias = float | np.floating | np.integer

class TableOptions(TypedDict, total=False):
    state: str
    """The column of state ids."""
    trial: Sequence[str] | Array
    """Columns that group rows which may share noise."""
    subject: Sequence[str] | Array
    """Columns that name the animal or other replicate."""
    session: Sequence[str] | Array
    """Columns that name a session of that subject."""
    layer: Sequence[str] | Array
    """Columns that name the layer or brain region."""
    time: Sequence[str] | Array
    """The column of the bins' times, in a time course."""
    units: Sequence[str] | Array
    """In a wide table, the units' columns, such as 'h*'."""
    unit_id: Sequence[str] | Array
    """In a long table, the columns that name the unit."""
    value: str | None
    """In a long table, the column of activity."""
    unlisted: Literal["missing", "zero"] | None
    """What a long table means where it has no row for a unit. Default: missing."""
    ignore: Sequence[str] | Array
    """Columns to leave out, such as 'pupil*'."""
    matrix: Literal["squared", "plain", "similarity"] | None
    """What a square table holds: squared or plain distances, or similarities."""
    sheet: str | None
    """The sheet of a workbook, if several hold a table."""

class RecordingOptions(TypedDict, total=False):
    corners: Sequence[Real] | Array
    """Camera x y of the centres of the maze's top-left and bottom-right cells, and, if the
    camera is turned, of the top-right one. For states with no y, the first and last x."""
    times: Sequence[Real] | Array
    """Use only these ranges: start stop [start stop …]."""
    direction: Literal["any", "outbound", "inbound", "+x", "-x", "+y", "-y"]
    """Use only travel in this direction."""
    origin: str | None
    """The state that outbound travel leads away from."""
    max_distance: Real
    """Farther from every state, in spacings, is off the maze."""
    max_off_maze: Real
    """A larger share of the movement off the maze is refused."""
    check_fit: bool
    """Refuse a position that fits the states far better if moved."""
    min_speed: Real
    """Slower, in spacings per second, is immobile."""
    max_gap: Real
    """Longer without a position, in seconds, is a gap."""
    min_occupancy: Real
    """Seconds that a state needs to count as visited."""
    min_spikes: Integer
    """Spikes that a unit needs in the time that is used."""
    pass_seconds: Real
    """Length of the stretches treated as independent."""
    shifts: Integer
    """Time-shifted copies that an effect must exceed."""
    clock_rate: Real
    """Ticks per second of the recording's times: 1000 for milliseconds."""
    state: str
    """The column that names the state of a trial, interval or sample."""
    event: str | None
    """The trials' column of times that the window is around."""
    window: Sequence[Real] | Array
    """Seconds from that event, such as -0.2 0.5. Default: each trial's start to its stop."""
    bin: Real | None
    """Divide the window into bins of these seconds, for a time course."""
    where: Sequence[str] | Array
    """Use only such units: quality=good 'snr>3'."""
    region: str | None
    """The units' column of brain regions, or none to pool them."""
    stability: bool
    """Guard against lost units, and against drift across blocks."""
    position: str | None
    """The NWB series of positions, if there are several."""
    activity: str | None
    """The NWB units table or traces, if there are several."""
    intervals: str | None
    """An NWB table of intervals to use in place of trials."""

class LanguageOptions(TypedDict, total=False):
    chat_template: bool
    """Wrap each prompt in the language model's chat template."""
    batch_size: Integer
    """Prompts per forward pass."""
    four_bit: bool
    """Load the language model in 4 bits. Needs bitsandbytes."""

class DataOptions(TypedDict, total=False):
    table: TableOptions | BaseSettings
    """A dict with any of: state, trial, subject, session, layer, time, units, unit_id, value,
    unlisted, ignore, matrix, sheet."""
    recording: RecordingOptions | BaseSettings
    """A dict with any of: corners, times, direction, origin, max_distance, max_off_maze,
    check_fit, min_speed, max_gap, min_occupancy, min_spikes, pass_seconds, shifts,
    clock_rate, state, event, window, bin, where, region, stability, position, activity,
    intervals."""
    pool_sessions: bool
    """Make one pseudo-population of all sessions' units."""
    cells: bool | None
    """Test each unit by itself too. Default: in recordings."""
    shuffles: Integer
    """Shuffles in that test."""

class AgentOptions(TypedDict, total=False):
    normalisation: str | Path | None
    """VecNormalize's statistics (.pkl or .json), or none. By source: a=a.pkl,b=none. Default:
    those beside the agent."""
    reference: str | Path | None
    """A checkpoint whose actions give the policy labels."""
    episodes: Integer
    """How many an agent is scored on in an environment."""
    masks: bool | None
    """Give MaskablePPO masks: if a finite task has none, against moves that go nowhere."""

class SampleOptions(TypedDict, total=False):
    image_size: Integer | None
    """Scale and crop a folder's pictures to this square. Default: their own size, or else 224."""
    classifier: bool | None
    """The outputs on --inputs are scores of classes. Default: if they are logits or
    probabilities, or the inputs pictures."""
    max_residual: Real | None
    """Fail, with exit status 1, if any output's residual is over this share of the outputs'
    SD."""

class TaskOptions(TypedDict, total=False):
    discount: Real | None
    """The task's discount. Default: 0.99."""
    slip: Real
    """Chance that a move in a maze goes sideways."""
    starts: Sequence[str] | Array
    """States that episodes start in. Default: all."""
    observations: Observations | None
    """A table of what agents see in each state."""

class SymmetryOptions(TaskOptions, total=False):
    generators: Generators | Callable[[Array], object] | Sequence[str] | None
    """A table of symmetries, such as symmetries.csv. Default: an environment's are discovered.
    For pictures, any of flip-horizontal (the default), flip-vertical and quarter-turn, with
    commas between."""
    tolerance: Real | None
    """How far a transition may be from its image. Default: 0 in a finite task, what the counts
    allow in a log, and 0.02 of a typical step in an environment."""
    ignore_starts: bool
    """Discover also an environment's symmetries that move its starting states."""
    layout_seed: Integer
    """The seed that draws a MiniGrid's layout."""
    order: Literal["names", "table"] | None
    """How an agent numbers a table's actions and states: by name, or as it lists them."""

class DomainOptions(SymmetryOptions, total=False):
    control: Sequence[str] | Array
    """Columns of --states to control for instead of test."""

class AnalysisOptions(TypedDict, total=False):
    conditions: bool
    """The states are fixed experimental conditions, with no layout."""
    measures: (
        Sequence[
            Literal[
                "cosine",
                "correlation",
                "euclidean",
                "cka",
                "information",
                "equivariance",
                "ccgp",
                "parallelism",
            ]
        ]
        | Array
    )
    """What `similarity` holds; a row for each."""
    relations: Sequence[str] | Array
    """Test only these. The others remain controls."""
    without: Sequence[str] | Array
    """Controls to drop, as the column `controls` names them."""
    max_states: Integer
    """Larger sets of states are sampled."""
    panel_size: Integer
    """Over 1.5 times this many states are dealt into panels, and compared within those."""
    seed: Integer
    """Seed of the sample and the panels, and of folds and shuffles."""

class ProbeOptions(
    LanguageOptions,
    DataOptions,
    AgentOptions,
    SampleOptions,
    DomainOptions,
    AnalysisOptions,
    total=False,
):
    device: str
    """Where networks run: cpu, mps, cuda:N, or cuda, which for --model is all GPUs."""
    layers: Sequence[str] | Array
    """Analyse only these layers."""
    replicates: bool
    """Pool the sources, as seeds or animals of one kind."""

class ReduceOptions(SymmetryOptions, total=False):
    notion: Literal["homomorphism", "bisimulation", "orbits"]
    """bisimulation keeps action names; orbits needs --generators."""

class BodyOptions(TypedDict, total=False):
    layout: LayoutLike | None
    """For a body: a table of the observation's terms."""
    frames: Integer
    """How many whole layouts an observation stacks."""
    joints: Sequence[str] | Array
    """The joints that the actions move, in order. Default: the policy's, or the file's."""
    policy: str | Path | None
    """An ONNX policy whose metadata names its joints and default pose."""
    default_pose: Sequence[Real] | Array
    """Where an action of 0 sends each joint. Needed only if that is not symmetric."""
    action_scale: Sequence[Real] | Array
    """How far an action of 1 moves the joints from such a pose."""
    across: Literal["x", "y", "z"] | None
    """The base's axis that the mirror reverses. Default: the one that swaps most joints."""

class DiscoverOptions(BodyOptions, SymmetryOptions, total=False): ...

class SymmetriseOptions(SymmetryOptions, total=False):
    episodes: Integer
    """How many each policy plays in a task."""
    unchecked: bool
    """Repair an ONNX file without a task or inputs to check it on."""
    normalisation: str | Path | None
    """VecNormalize's statistics (.pkl or .json), or none. Default: those beside the agent."""

class CheckOptions(DomainOptions, total=False):
    conditions: bool
    """The states are fixed experimental conditions, with no layout."""
    units: Integer
    """Units that you will have."""
    replicates: Integer
    """Seeds or animals that you will pool."""
    draws: Integer
    """Simulated codes of each kind."""
    seed: Integer
    """Seed of the simulations."""

class ViewOptions(TypedDict, total=False):
    stride: Integer
    """Stride of both convolutions."""
    agent_pixel: Real
    """The agent's pixel. Walls are 0, floor 1, goals 0.299."""
    subtract_background: bool
    """Subtract the image of the empty maze."""

class LearningOptions(TypedDict, total=False):
    updates: Integer
    """Budget in gradient steps."""
    steps: Integer
    """Budget in environment steps."""
    episodes: Integer
    """Budget in episodes."""
    learning_rate: Real
    """AdamW's step size."""
    anneal: bool
    """Lower it linearly to 0 over the second half."""
    weight_decay: Real
    """AdamW's weight decay."""
    environments: Integer
    """Episodes run side by side."""
    reward_scale: Real
    """Size of the largest reward, as the learner gets it."""

class ValueLearningOptions(LearningOptions, total=False):
    epsilon: Real
    """Final share of random actions."""
    epsilon_decay: Real
    """Factor on ε per update."""
    optimism: Real
    """Initial bias of the action values, in largest rewards."""
    advantage_learning: Real
    """α, which widens action gaps by 1 / (1 − α)."""

class DQNOptions(ValueLearningOptions, total=False):
    batch_size: Integer
    """Transitions per update."""
    buffer_size: Integer
    """Transitions kept for replay."""
    warm_up: Integer
    """Random steps before the first update."""
    target_interval: Integer
    """Updates between moves of the target network."""
    target_rate: Real
    """How far it moves; 1 copies."""

class PPOOptions(LearningOptions, total=False):
    rollout: Integer
    """Steps per environment and round."""
    batch_size: Integer
    """Steps per update."""
    epochs: Integer
    """Passes over each rollout."""
    gae_lambda: Real
    """λ of the advantage estimate."""
    clip: Real
    """How far the probability ratio may move."""
    entropy_weight: Real
    """Weight of the entropy bonus."""
    value_weight: Real
    """Weight of the critic's loss, over reward_scale."""
    max_gradient_norm: Real
    """Gradients are clipped to this norm."""
    target_kl: Real
    """Updates stop past 1.5 times this KL."""
    kl_ends: Literal["round", "epoch"]
    """What that stop ends."""
    terminal_time_outs: bool
    """Expect no more reward after a time-out."""
    head_layer: bool
    """Give the actor and the critic one more layer each."""

class SarsaOptions(ValueLearningOptions, total=False):
    n: Integer
    """Rewards summed before the target bootstraps."""
    time_limit: Integer
    """Its own time limit; 0 takes the shared one."""

class SACOptions(DQNOptions, total=False):
    temperature: Real
    """Largest rewards per nat of entropy."""

class SuccessorOptions(DQNOptions, total=False):
    features: Integer
    """Random features of the next state."""

class SymmetryLossOptions(TypedDict, total=False):
    weight: Real
    """Weight of a loss that makes equivalent states alike."""
    layer: Literal["fc1", "fc2"]
    """The layer that it acts on."""
    shuffled: bool
    """Shuffle the classes first, as a control."""

class TrainingOptions(TypedDict, total=False):
    budget: Real
    """Multiplies every learner's budget."""
    cpu_minutes: Real
    """Also end each agent after this CPU time."""
    give_up_after: Integer
    """Also end it once fc2 has been alike in all states for this many updates."""
    checkpoints: Integer
    """Weights kept after the untrained ones."""
    time_limit: Integer
    """Steps after which an episode is cut off."""
    reward_noise: Real
    """SD of noise on the reward that ends an episode, in largest rewards."""
    view: ViewOptions | BaseSettings
    """A dict with any of: stride, agent_pixel, subtract_background."""
    dqn: DQNOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate."""
    ppo: PPOOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, rollout, batch_size, epochs, gae_lambda, clip,
    entropy_weight, value_weight, max_gradient_norm, target_kl, kl_ends, terminal_time_outs,
    head_layer."""

class AnyTrainingOptions(TrainingOptions, total=False):
    sarsa: SarsaOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning, n,
    time_limit."""
    sac: SACOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate, temperature."""
    successor: SuccessorOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate, features."""
    predictor: LearningOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale."""

class TrainOptions(AnyTrainingOptions, TaskOptions, total=False):
    seed: Integer
    """Seed of its weights and its experience."""
    shaping: bool
    """Shape rewards with the distance to the goal as the potential."""
    symmetry_loss: SymmetryLossOptions | BaseSettings
    """A dict with any of: weight, layer, shuffled."""
    analysis: AnalysisOptions | BaseSettings
    """A dict with any of: conditions, measures, relations, without, max_states, panel_size,
    seed."""

class SweepOptions(TypedDict, total=False):
    advantage_learning: Sequence[Real] | Array
    """Values of α for DQN, SARSA and soft actor-critic, beside 0."""
    reward_scale: Sequence[Real] | Array
    """Reward scales for PPO, beside 1."""

class QLearningOptions(TypedDict, total=False):
    learning_rate: Real
    """Adam's step size."""
    buffer_size: Integer
    """Transitions kept for replay; 7 kB each in Atari."""
    learning_starts: Integer
    """Random steps before the first update."""
    batch_size: Integer
    """Transitions per update."""
    steps_per_update: Integer
    """Steps between updates."""
    target_update_interval: Integer
    """Steps between target copies."""
    n_steps: Integer
    """Rewards summed before the target bootstraps."""
    exploration_fraction: Real
    """Share of the budget over which ε falls from 1."""
    exploration_final_eps: Real
    """ε after that."""
    gamma: Real
    """The discount."""
    environments: Integer
    """Games played side by side."""

class PolicyGradientOptions(TypedDict, total=False):
    learning_rate: Real
    """Adam's step size."""
    anneal: bool
    """Lower the step size linearly to 0 over the budget."""
    rollout: Integer
    """Steps between rounds of updates."""
    batch_size: Integer
    """Steps per update."""
    n_epochs: Integer
    """Passes over each rollout."""
    gae_lambda: Real
    """λ of the advantage estimate."""
    clip_range: Real
    """How far the probability ratio may move."""
    ent_coef: Real
    """Weight of the entropy bonus."""
    gamma: Real
    """The discount."""
    environments: Integer
    """Games played side by side."""

class PlayOptions(TypedDict, total=False):
    games: Integer
    """Whole games that each agent plays."""
    states: Integer
    """States sampled from them, each with its mirror."""

class QuantileLearningOptions(QLearningOptions, total=False):
    quantiles: Integer
    """Quantiles of each action's return."""

class StudyOptions(TypedDict, total=False):
    preset: Literal["quick", "paper"] | Literal["quick", "small", "paper"]
    """quick fits a 2-core laptop; paper uses the published sizes and budgets."""
    seeds: Integer
    """Replicates of each condition."""
    budget: Real
    """Multiplies every learner's budget."""
    cpu_minutes: Real
    """Also end each agent after this CPU time."""
    give_up_after: Integer
    """Also end it once fc2 has been alike in all states for this many updates."""
    checkpoints: Integer | Sequence[str | Path]
    """Weights kept after the untrained ones."""
    time_limit: Integer
    """Steps after which an episode is cut off."""
    reward_noise: Real
    """SD of noise on the reward that ends an episode, in largest rewards."""
    view: ViewOptions | BaseSettings
    """A dict with any of: stride, agent_pixel, subtract_background."""
    dqn: DQNOptions | BaseSettings | QLearningOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate."""
    ppo: PPOOptions | BaseSettings | PolicyGradientOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, rollout, batch_size, epochs, gae_lambda, clip,
    entropy_weight, value_weight, max_gradient_norm, target_kl, kl_ends, terminal_time_outs,
    head_layer."""
    task: str | Path
    """The maze, or any other finite task."""
    ppo_crop: Integer
    """For PPO, cut this many cells off each side of the task labyrinth."""
    robustness: bool
    """Also train at stride 1, on the authors' pixels, without walls, and in the room."""
    analysis: AnalysisOptions | BaseSettings
    """A dict with any of: conditions, measures, relations, without, max_states, panel_size,
    seed."""
    episodes: Integer
    """Episodes of Q-learning."""
    learning_rate: Real
    """Step size."""
    epsilon: Real
    """Share of random actions."""
    sarsa: SarsaOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning, n,
    time_limit."""
    sac: SACOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate, temperature."""
    successor: SuccessorOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale, epsilon, epsilon_decay, optimism, advantage_learning,
    batch_size, buffer_size, warm_up, target_interval, target_rate, features."""
    predictor: LearningOptions | BaseSettings
    """A dict with any of: updates, steps, episodes, learning_rate, anneal, weight_decay,
    environments, reward_scale."""
    algorithms: (
        Sequence[Literal["dqn", "ppo", "sarsa", "ppo-separate", "sac", "successor", "predictor"]]
        | Array
        | Sequence[Literal["dqn", "ppo", "sarsa", "sac", "ppo-separate"]]
        | Array
        | Sequence[Literal["dqn", "ppo"]]
        | Array
        | Sequence[Literal["dqn", "ppo", "qrdqn"]]
        | Array
    )
    """Learners to compare."""
    rewards: Sequence[Literal["plain", "shaped"]] | Array
    """Train without and with potential-based shaping."""
    tasks: Sequence[str] | Array
    """Any finite tasks."""
    others: bool
    """The other learners take its two ends, in the first task."""
    sweep: SweepOptions | BaseSettings
    """A dict with any of: advantage_learning, reward_scale."""
    steps: Integer
    """Training ends here if the task is not solved."""
    check_every: Integer
    """Steps between evaluations."""
    states: Integer
    """States, each with its mirror."""
    loss_weight: Real
    """Weight of the symmetry loss on fc1."""
    dqn_transfer_updates: Integer
    """DQN's budget on each target."""
    ppo_transfer_updates: Integer
    """PPO's budget on each target."""
    chat_template: bool
    """Wrap each prompt in the language model's chat template."""
    batch_size: Integer
    """Prompts per forward pass."""
    four_bit: bool
    """Load the language model in 4 bits. Needs bitsandbytes."""
    model: Sequence[str] | Array
    """Hub names or folders of causal models to compare."""
    levels: Integer
    """Levels of the tree."""
    formats: Sequence[str] | Array
    """Default: all of edges-ordered, edges-shuffled, ascii-tree, json, triples and paths that
    suit the task. Your own is a line with {source}, {direction} and {target}."""
    preamble: str
    """The text before the graph."""
    readout: Literal["node", "goal", "answer"]
    """Read the last token of the node's number, of the goal sentence, or before the answer."""
    agents: Literal["train", "zoo"]
    """Train the agents, or download those of the Stable-Baselines3 zoo."""
    checkpoint_minutes: Real
    """Time between checkpoints."""
    centre_pixels: bool
    """Train on pixels less the court's grey. Otherwise most of conv1's filters die."""
    play: PlayOptions | BaseSettings
    """A dict with any of: games, states."""
    games: Sequence[str] | Array
    """Each is a source for each of the others: Breakout, SpaceInvaders and Pong, or Gymnasium
    ids with observations of one shape."""
    source_steps: Integer
    """The step of a baseline at which its encoder is taken."""
    rotated_pair: Sequence[str] | Array
    """A source and a target, each of which is also turned by 90°, if both are among the games."""
    rotated_seeds: Integer
    """Seeds of the rotated runs; 0 leaves them out."""
    full_seeds: Integer
    """Seeds of transfer from fully trained sources; 0 leaves it out."""
    full_sources: Literal["zoo", "baselines"]
    """Fully trained sources: the Stable-Baselines3 zoo's, or the finished baselines."""
    window: Integer
    """A run's result is the mean of its last N episodes."""
    qrdqn: QuantileLearningOptions | BaseSettings
    """A dict with any of: learning_rate, buffer_size, learning_starts, batch_size,
    steps_per_update, target_update_interval, n_steps, exploration_fraction,
    exploration_final_eps, gamma, environments, quantiles."""
