"""What the page may ask of the server. FiftyOne runs this file afresh whenever it lists its operators."""

from typing import Any

import msgspec
from fiftyone.operators import Operator, OperatorConfig

from leafcurate.reviewing.fiftyone_editor.plugin.conflict_cards import conflict_cards
from leafcurate.reviewing.fiftyone_editor.plugin.saving import Change, save_changes


class Save(Operator):
    @property
    def config(self) -> Any:
        return OperatorConfig(name="save", unlisted=True)

    def execute(self, ctx: Any) -> dict[str, Any]:
        save_changes(ctx.dataset, msgspec.convert(ctx.params["changes"], list[Change]))
        return {}


class Conflicts(Operator):
    @property
    def config(self) -> Any:
        return OperatorConfig(name="conflicts", unlisted=True)

    def execute(self, ctx: Any) -> dict[str, Any]:
        return {"conflicts": conflict_cards(ctx.dataset)}


def register(plugin: Any) -> None:
    plugin.register(Save)
    plugin.register(Conflicts)
