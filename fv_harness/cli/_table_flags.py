"""`--columns` and `--labels`, for the commands that read the user's own table."""

import argparse
import json


def add_table_flags(parser: argparse.ArgumentParser, *, labels: bool = True) -> None:
    """Gives `args.columns`, and with `labels` also `args.labels`: each a dict, or `None`."""
    parser.add_argument(
        "--columns",
        type=_read_map,
        metavar="MAP",
        help="the column that holds each field, as FIELD=COLUMN,... or JSON; also evidence=A+B and sheet=NAME",
    )
    if labels:
        parser.add_argument(
            "--labels",
            type=_read_map,
            metavar="MAP",
            help="what the file's labels mean, as 5=SUPPORTS,DISPUTED=null or JSON; null leaves those claims out",
        )


def _read_map(text: str) -> dict[str, str | None]:
    try:
        if text.lstrip().startswith("{"):
            pairs = json.loads(text, object_pairs_hook=tuple)
            pairs = [(key, "+".join(value) if isinstance(value, list) else value) for key, value in pairs]
        else:
            pairs = [map(str.strip, pair.split("=")) for pair in text.split(",") if pair.strip()]
            pairs = [(key, None if value == "null" else value) for key, value in pairs]
    except (ValueError, TypeError):
        pairs = []
    if not pairs or not all(isinstance(value, str | None) for _, value in pairs):
        raise argparse.ArgumentTypeError(f"""cannot read {text!r}. Write a=b,c=d or '{{"a": "b", "c": "d"}}'.""")
    if len(dict(pairs)) < len(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} gives a name twice. Keep one, or join columns as evidence=a+b.")
    return dict(pairs)
