"""phantom-gym dataset"""

from pathlib import Path
from typing import Annotated

from typer import Option

from phantom_gym.cli.flags import GameOptions, Scheduler, json_object
from phantom_gym.core.errors import UsageError
from phantom_gym.core.memory import memory_choices
from phantom_gym.core.registry import default_scenarios
from phantom_gym.core.text import terminal_text
from phantom_gym.datasets.splits import (
    MAX_EXAMPLES,
    MAX_PER_BOARD,
    PER_BOARD,
    TRAINING_BOARDS,
    Splits,
    check_count,
)


def command(
    scenario: Annotated[
        str | None,
        Option(
            help="Scenarios, games or scenario files, comma-separated. The default is all "
            "scenarios except those of bench and horizon."
        ),
    ] = None,
    demonstrations: Annotated[
        bool,
        Option("--demonstrations", help="Write whole games, played by the built-in solver."),
    ] = False,
    positions: Annotated[
        bool,
        Option("--positions", help="Write single turns, whose replies `phantom_gym.grade` scores."),
    ] = False,
    per_board: Annotated[
        int | None,
        Option(help=f"The most positions to take from one board. The default is {PER_BOARD}."),
    ] = None,
    train: Annotated[
        int | None,
        Option(
            help=f"The number of training boards, over all scenarios. The default is "
            f"{TRAINING_BOARDS}, or as many as fit in 200 MB."
        ),
    ] = None,
    evaluation: Annotated[
        int, Option("--eval", help="The number of evaluation boards, over all scenarios.")
    ] = 20,
    seed: Annotated[int, Option(help="The seed of the first evaluation board.")] = 0,
    options: GameOptions = None,
    memory: Annotated[
        str | None,
        Option(
            help=f"What a prompt keeps of earlier turns: {memory_choices()}. The default depends "
            "on the game."
        ),
    ] = None,
    observation: Annotated[
        str, Option(help="How the board is shown: text, svg or image.")
    ] = "text",
    tool_calls: Annotated[
        str | None,
        Option(
            help="How moves are written: native (tool calls, as chat templates take them), openai "
            "(with arguments as JSON text) or text. The default is text for positions, and "
            "otherwise native."
        ),
    ] = None,
    tokenizer: Annotated[
        str | None,
        Option(
            help="The Hugging Face id or folder of the model to train. Rows are fitted to its chat "
            "template: one without tool calls gets text calls."
        ),
    ] = None,
    file_format: Annotated[
        str,
        Option(
            "--format",
            help="The file format: jsonl, or parquet for positions in the columns that verl reads.",
        ),
    ] = "jsonl",
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("outputs/dataset"),
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a dataset that is already in the folder.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Export training data: boards, whole games for fine-tuning, or single turns.

    It writes two files, train and eval. They hold boards unless you give --demonstrations or
    --positions.
    """
    from phantom_gym.cli.terminal import progress_bar
    from phantom_gym.datasets.chats import chat_style
    from phantom_gym.datasets.rows import RowFormat
    from phantom_gym.datasets.writing import write_dataset

    if positions and demonstrations:
        raise UsageError("Give --positions or --demonstrations, not both.")
    if positions:
        per_board = PER_BOARD if per_board is None else per_board
        check_count("--per-board", per_board, MAX_PER_BOARD, least=1)
    elif per_board is not None:
        raise UsageError("--per-board applies only to positions. Add --positions, or leave it out.")
    if tool_calls is None:
        tool_calls = "text" if positions else "native"

    boards = TRAINING_BOARDS if train is None else train
    splits = Splits(
        default_scenarios() if scenario is None else scenario,
        json_object("-a", options, '{"pairs": 6}'),
        num_train_examples=check_count("--train", boards, MAX_EXAMPLES["train"]),
        num_eval_examples=check_count("--eval", evaluation, MAX_EXAMPLES["eval"]),
        seed=seed,
    )
    style = chat_style(tool_calls, tokenizer)
    row_format = RowFormat(style, memory, observation, demonstrations, per_board or 0)
    row_format.prepare(splits, may_shrink=train is None)  # Wrong settings fail before any worker.
    with progress_bar("Boards", sum(splits.sizes.values())) as update:
        written = write_dataset(
            splits,
            row_format,
            out,
            file_format=file_format,
            scheduler=scheduler,
            overwrite=overwrite,
            on_board=lambda: update(advance=1),
        )
    for path, boards, rows, _ in written:
        print(f"{terminal_text(path)}: {boards} boards, {rows} rows")
    longest = max((file.longest for file in written), default=0)
    print(
        f"The longest row has {longest} bytes of text: about {longest // 4} to "
        f"{longest * 2 // 3} tokens. Give your trainer room, as with max_length=None in TRL."
    )
    if (demonstrations or positions) and style.tool_calls != "text" and tokenizer is None:
        print("If your model's chat template may have no tool calls, add --tokenizer MODEL.")
