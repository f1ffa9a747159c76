"""What a column of a sensor table stands for, told by its name."""

import re
from collections.abc import Iterable

from leafcurate.schemas.names import snake, squash
from leafcurate.schemas.records import GroupKey, Reading

_NUMBERED = ("", "id", "no", "nr", "num", "number", "code", "tag")


def _numbered(*subjects: str) -> list[str]:
    return [subject + ending for subject in subjects for ending in _NUMBERED]


_SUBJECTS = {
    "plot": [*_numbered("plot"), "地块", "小区", "地块编号", "小区编号"],
    "tree": [*_numbered("tree"), "树", "树号", "树编号"],
    "plant": [*_numbered("plant", "vine", "bush"), "植株", "株号", "植株编号"],
    "leaf": [*_numbered("leaf"), "叶片", "叶号", "叶片编号"],
    "fruit": [*_numbered("fruit"), "果实", "果实编号"],
}
_JOINED_ON = {
    "file": "file filename image imagename imagefile photo photoname path 文件名 图片 照片".split(),  # noqa: SIM905
    "time": ["time", "timestamp", "datetime", "captured", "capturetime", "时间"],
    "date": ["date", "日期"],
}
SUBJECTS = tuple(_SUBJECTS)
JOINED_ON = tuple(_JOINED_ON)
_ROLE_OF = {name: role for role, names in (_SUBJECTS | _JOINED_ON).items() for name in names}

# One word of the name is enough, as in `air_temp_c` or `soil_moisture_10cm`.
_QUANTITY_WORD = re.compile(
    r"""(air|soil|leaf|min|max|mean|avg)?temp(erat\w+|érature)?\d* | t(air|soil|min|max|mean|avg) | dew(point)?
    | hum | humid\w* | humedad | umidade | \w*feuchte | \w*feuchtigkeit | rh\d* | vpd | \w*moisture | vwc | \w*wetness
    | light | lux | illumin\w+ | par | ppfd | \w*radiation | irradiance | solar | sunshine | uv
    | wind(speed|dir|direction)? | gust | rain(fall)? | precip\w* | pressure | co2 | ph | ec | conductivity
    | bands?\d* | nm | [rb]?\d{3,4}nm | nir | swir | rededge | g?ndvi | ndre | spad | reflectance | spectr\w+
    | \w*(温度|气温|湿度|露点|光照|辐射|风速|风向|降雨|降水|雨量|气压|含水|二氧化碳|电导|波段|光谱|反射率)\w*""",
    re.VERBOSE,
)
# These are quantities only as a whole name: `t` is a temperature, but `t_value` is not.
_QUANTITY_NAME = re.compile(
    r"t(_(air|soil|min|max|mean|avg))?(_[cfk])?|red|green|blue|red_edge|[br]_?\d{1,4}|[4-9]\d\d"
)
# `light_damage` and `temp_sensor_id` name a quantity, but hold a judgement or an identifier.
_NOT_MEASURED_WORD = re.compile(
    r"id|no|number|serial|severity|score|grade|rating|class|label|stage|damage|injury|incidence|lesions?|disease"
    r"|\w*(编号|等级|病).*"
)


def column_name(header: str) -> str:
    """One name for each role, however it is spelled. Any other column keeps its own, in snake case."""
    return _ROLE_OF.get(squash(header), snake(header))


def is_sensor_quantity(name: str) -> bool:
    """Whether an instrument measures this. What a person judged, such as severity, would give the answer away."""
    named = _QUANTITY_NAME.fullmatch(name) or any(map(_QUANTITY_WORD.fullmatch, name.split("_")))
    return bool(named) and not _is_identifier_or_judgement(name)


def _is_identifier_or_judgement(name: str) -> bool:
    return column_name(name) in SUBJECTS or any(map(_NOT_MEASURED_WORD.fullmatch, name.split("_")))


def sort_out(numbers: Iterable[Reading]) -> tuple[list[GroupKey], list[Reading]]:
    """Make keys of the identifiers and judgements among numbers that were all stored as readings."""
    keys, readings = [], []
    for number in numbers:
        if _is_identifier_or_judgement(number.name):
            keys.append(GroupKey(column_name(number.name), str(number.value).removesuffix(".0")))
        else:
            readings.append(number)
    return keys, readings
