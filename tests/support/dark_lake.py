"""Dark Lake's geometry, worked out apart from the game."""

import phantom_gym

STRIDES = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def lake(seed=0, level=3):
    return phantom_gym.make("dark-lake", seed, level=level)


def cells_under(start, moves):
    cells = [tuple(start)]
    for down, right in map(STRIDES.get, moves):
        cells.append((cells[-1][0] + down, cells[-1][1] + right))
    return cells


def is_safe(rows, cells):
    return all(rows[row][col] == "F" for row, col in cells)


def shortest_way(rows, start, target):
    ways, queue = {tuple(start): ""}, [tuple(start)]
    for cell in queue:
        if cell == tuple(target):
            return ways[cell]
        for move in STRIDES:
            ahead = cells_under(cell, move)[-1]
            is_on = min(ahead) >= 0 and max(ahead) < len(rows)
            if is_on and ahead not in ways and is_safe(rows, [ahead]):
                ways[ahead] = ways[cell] + move
                queue.append(ahead)
    raise AssertionError("There is no way.")
