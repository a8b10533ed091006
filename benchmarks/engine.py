"""Steps, forks, boards and imports, beside Gymnasium, GEM and TextArena."""

import copy
import itertools
import statistics
import subprocess
import sys
import time
from functools import partial

import gem
import gymnasium
import textarena
from timing import Row, duration, interleaved, speedup_row

import phantom_gym
from phantom_gym.core.registry import default_scenarios

GAMES = 100
TRAP = "directional_trap_8x8"
GEM_MINESWEEPER = "game:Minesweeper-v0-hard"  # 8 by 8 with 12 mines, like the scenario above.


def reference_moves(name, seed, **options):
    episode = phantom_gym.make(name, seed, **options)
    start = episode.fork()
    phantom_gym.play(episode, phantom_gym.player("reference"))
    return start, [step[:2] for step in episode.steps if step.tool != "submit_solution"]


def our_steps(games):
    """The reference's moves, each with the text of the view that follows."""
    episodes = [(start.fork(), moves) for start, moves in games]

    def work():
        for episode, moves in episodes:
            for tool, arguments in moves:
                episode.act(tool, **arguments)
                episode.view().text  # noqa: B018
        return sum(len(moves) for _, moves in episodes)

    return work


def gymnasium_lake(episode):
    name, keywords = episode.game.gymnasium_twin(episode.game.load_board(episode.board))
    return gymnasium.make(name, render_mode="ansi", **keywords)


def lake_row():
    games = [reference_moves("frozen-lake", seed, grid_size=8) for seed in range(GAMES)]
    numbers = {"LEFT": 0, "DOWN": 1, "RIGHT": 2, "UP": 3}
    walks = [
        (gymnasium_lake(start), [numbers[given["direction"]] for _, given in moves])
        for start, moves in games
    ]

    def theirs():
        for env, _ in walks:
            env.reset(seed=0)

        def work():
            for env, actions in walks:
                for action in actions:
                    env.step(action)
                    env.render()
            return sum(len(actions) for _, actions in walks)

        return work

    times = interleaved({"ours": partial(our_steps, games), "theirs": theirs})
    return speedup_row(
        "Lake 8×8, a step with its text", times["ours"], "Gymnasium", times["theirs"], 3
    )


def begun_minesweeper(seed):
    """After the first reveal, which also places the mines."""
    env = gem.make(GEM_MINESWEEPER)
    env.reset(seed)
    env.step(r"\boxed{reveal 3 3}")
    return env


def grid_row():
    games = [reference_moves(TRAP, seed) for seed in range(GAMES)]
    reveals = []
    for seed in range(GAMES):
        env, moves = begun_minesweeper(seed), []
        for row, col in itertools.product(range(8), repeat=2):
            if env.grid[row][col] != -1 and not env.revealed[row][col]:
                moves.append(rf"\boxed{{reveal {row} {col}}}")
                env.step(moves[-1])
        reveals.append(moves)

    def theirs():
        envs = [begun_minesweeper(seed) for seed in range(GAMES)]

        def work():
            for env, moves in zip(envs, reveals, strict=True):
                for move in moves:
                    env.step(move)
            return sum(map(len, reveals))

        return work

    times = interleaved({"ours": partial(our_steps, games), "theirs": theirs})
    work = "Phantom Grid 8×8, a reveal with its text"
    return speedup_row(work, times["ours"], "GEM's Minesweeper", times["theirs"], 2)


def textarena_game(name, seed, players=1):
    env = textarena.make(name)
    env.reset(num_players=players, seed=seed)
    env.get_observation()
    return env


def memory_turns(seed):
    """Legal turns of TextArena's MemoryGame: each pair is missed once, and then matched."""
    board = textarena_game("MemoryGame-v0-raw", seed, 2).state.game_state["board"]
    places = sorted(itertools.product(range(4), repeat=2), key=lambda at: board[at[0]][at[1]])
    pairs = [(at, at + 1) for at in range(0, 16, 2)]
    misses = [(at, (at + 2) % 16) for at, _ in pairs]
    return ["[{} {} {} {}]".format(*places[a], *places[b]) for a, b in misses + pairs]


def concentration_rows():
    games = [reference_moves("concentration", seed) for seed in range(GAMES)]
    turns = [memory_turns(seed) for seed in range(GAMES)]

    def theirs(name):
        envs = [textarena_game(name, seed, 2) for seed in range(GAMES)]

        def work():
            for env, moves in zip(envs, turns, strict=True):
                for move in moves:
                    env.step(move)
                    env.get_observation()
            return sum(map(len, turns))

        return work

    peers = {name: partial(theirs, name) for name in ("MemoryGame-v0", "MemoryGame-v0-raw")}
    times = interleaved({"ours": partial(our_steps, games), **peers})
    work, ours = "Concentration, a flip with its text", times["ours"]
    raw = speedup_row(
        work, ours, "MemoryGame unwrapped, with no prompt", times["MemoryGame-v0-raw"], 2
    )
    return [
        speedup_row(work, ours, "TextArena's MemoryGame", times["MemoryGame-v0"], 2),
        Row(*raw[:2]),
    ]


def repeated(function, times):
    def work():
        for _ in range(times):
            function()
        return times

    return lambda: work


def fork_row():
    lake = gymnasium_lake(phantom_gym.make("frozen-lake", grid_size=8))
    lake.reset(seed=0)
    peers = {
        "Gymnasium's lake": lake,
        "GEM's Minesweeper": begun_minesweeper(0),
        "TextArena's MemoryGame": textarena_game("MemoryGame-v0-raw", 0, 2),
        "TextArena's Minesweeper": textarena_game("Minesweeper-v0-raw", 0),
    }
    episode, moves = reference_moves(TRAP, 0)
    for tool, arguments in moves:
        episode.act(tool, **arguments)
    copies = {name: repeated(partial(copy.deepcopy, env), 30) for name, env in peers.items()}
    times = interleaved({"ours": repeated(episode.fork, 3000), **copies})
    fastest = min(peers, key=times.get)
    return speedup_row("`fork()`", times["ours"], f"a deepcopy of {fastest}", times[fastest], 10)


def default_names():
    """The scenarios that `eval` plays. The part `levels` times the ladders."""
    return [scenario.id for scenario in default_scenarios()]


def board_rows():
    """The median time for a board that has not been made before."""
    env = gem.make(GEM_MINESWEEPER)

    def reset_and_lay_mines(seed):
        env.reset(seed)
        env._setup_mines(3, 3)  # GEM puts this off until the first reveal.

    makers = {"reset": env.reset, "board": reset_and_lay_mines}
    makers |= {name: partial(phantom_gym.make, name) for name in default_names()}
    times = {name: [] for name in makers}
    for first in range(1000, 1400, 20):
        for name, make in makers.items():
            for seed in range(first, first + 20):
                start = time.process_time()
                make(seed)
                times[name].append(time.process_time() - start)
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    reset, board = medians.pop("reset"), medians.pop("board")
    rows = [Row("GEM's reset; and with its mines laid", f"{duration(reset)}; {duration(board)}")]
    for name, seconds in medians.items():
        limit = 15 if name == TRAP else 100
        ratios = f"{seconds / reset:.1f}× GEM's reset; {seconds / board:.1f}× with its mines"
        measured, met = f"{ratios} ({duration(seconds)})", seconds <= limit * reset
        rows.append(Row(f"A board of `{name}`", measured, f"at most {limit}× the reset", met))
    return rows


def import_row():
    programs = {
        "ours": "import phantom_gym; phantom_gym.make('frozen-lake')",
        "theirs": "import gymnasium; gymnasium.make('FrozenLake-v1')",
    }
    run = partial(subprocess.run, check=True)
    times = interleaved(
        {
            name: repeated(partial(run, [sys.executable, "-c", code]), 1)
            for name, code in programs.items()
        },
        clock=time.perf_counter,
    )
    ours, theirs = times["ours"], times["theirs"]
    measured = (
        f"{ours / theirs:.2f}× Gymnasium's time ({duration(ours)} against {duration(theirs)})"
    )
    return Row(
        "A new process, the import and a first lake", measured, "at most 1.2×", ours <= 1.2 * theirs
    )


def rows():
    return [lake_row(), grid_row(), *concentration_rows(), fork_row(), *board_rows(), import_row()]
