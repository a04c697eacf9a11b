"""The symbols of units after numbers. They are the same in most languages, unlike units in words."""

import re

_SYMBOLS = (
    r"[kmµμn]?g|mcg|ug|[mµμcd]?[lL]|[kcmµμn]?m|[mµμn]?mol|[mµμn]s|[kKMGT]i?B|[kMG]?Hz|[kMG]?Wh?|[km]V|mAh?"
    r"|[kMG]Bq|° ?[CF]|lbs?|oz|ft|mph"
)
UNIT = rf"(?:(?<=\d)|(?<=\d\s))(?:{_SYMBOLS})(?![\w'’-])"


def same_unit(first: str, second: str) -> bool:
    return _plain(first) == _plain(second)


def _plain(symbol: str) -> str:
    return re.sub("^(?:mc|u|μ)", "µ", symbol).translate(str.maketrans("LK", "lk", " ")).replace("lbs", "lb")
