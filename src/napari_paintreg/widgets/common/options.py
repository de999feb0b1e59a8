"""The form for a step's options, made by magicgui from the fields that the step marks as such."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

from magicgui.widgets import Container, create_widget
from qtpy.QtWidgets import QWidget

from napari_paintreg.errors import Choice
from napari_paintreg.steps.step import Step
from napari_paintreg.widgets.common import controls


class OptionForm(QWidget):
    """`changed` is called with the name and the value of each option that the user changes."""

    def __init__(self, kind: type[Step[Any]], changed: Callable[[str, Any], object]) -> None:
        super().__init__()
        self._defaults = {one.name: one.default for one in fields(kind) if "title" in one.metadata}
        self.form = Container(widgets=[_control(one) for one in fields(kind) if one.name in self._defaults])
        self.form.margins = 0, 0, 0, 0
        for control in self.form:
            control.changed.connect(lambda value, name=control.name: changed(name, value))
        controls.column(self.form.native, into=self)

    @property
    def values(self) -> dict[str, Any]:
        return {control.name: control.value for control in self.form}

    def use(self, step: Step[Any] | None) -> None:
        """Show a step's options; for None, the defaults."""
        for control in self.form:
            value = getattr(step, control.name) if step else self._defaults[control.name]
            if control.value != value:
                with control.changed.blocked():
                    control.value = value


def _control(field: Field[Any]) -> Any:
    about, default = field.metadata, field.default
    options: dict[str, Any] = {"tooltip": about["description"]}
    if isinstance(default, Choice):
        options |= {"widget_type": "ComboBox", "choices": [str(one) for one in type(default)]}
        default = str(default)
    elif "ge" in about:
        options |= {"min": about["ge"], "max": about["le"]}
        options |= {"widget_type": "FloatSlider"} if isinstance(default, float) else {}
    control = create_widget(default, name=field.name, label=about["title"], options=options)
    for part in (control.native, *control.native.findChildren(QWidget)):
        part.setToolTip(about["description"])
        if hasattr(part, "setKeyboardTracking"):
            part.setKeyboardTracking(False)  # or each digit would start the step anew
    return control
