"""The options of tracking."""

from dataclasses import dataclass, fields

from kcfcli.core.errors import OptionError

METHODS = ("adaptive", "classic")
FEATURES = ("gray", "hog", "hog+lab")
SCALE_MODES = ("multi", "single", "native")

# The published values of the parameters that depend on the features.
PUBLISHED = {
    "gray": {"learning_rate": 0.075, "kernel_sigma": 0.2, "label_sigma": 0.125},
    "hog": {"learning_rate": 0.012, "kernel_sigma": 0.6, "label_sigma": 0.125},
    "hog+lab": {"learning_rate": 0.005, "kernel_sigma": 0.4, "label_sigma": 0.1},
}
SHARED = ("method", "online", "backward")
CHOICES = {"method": METHODS, "features": FEATURES, "scale_mode": SCALE_MODES}
RANGES = {
    "learning_rate": (0, 1),
    "kernel_sigma": (0.01, 100),
    "label_sigma": (0.01, 1),
    "regularization": (1e-8, 100),
    "padding": (1, 10),
    "template_size": (16, 512),
    "scale_step": (1.001, 2),
    "scale_weight": (0.1, 1),
}


def flag(field: str) -> str:
    """Return the command-line option that sets a field."""
    return "--" + field.replace("_", "-")


@dataclass(frozen=True)
class TrackerSettings:
    """How to track. The fields from `features` to `scale_weight` belong to the classic method.

    Attributes:
        method: "adaptive", or "classic" for the published KCF.
        features: "gray", "hog" or "hog+lab".
        scale_mode: "multi" searches three scales; "single" keeps the box's size; "native" also
            works on the window's own pixels, where the others resample it to the template.
        learning_rate: Weight of each new frame in the model. None takes the published value.
        kernel_sigma: Width of the Gaussian kernel. None takes the published value.
        label_sigma: Width of the wanted response, in target sizes. None takes the published value.
        regularization: The ridge term.
        padding: Side of the search window, in target sizes.
        template_size: Pixels along the resampled window's longer side.
        scale_step: Ratio between the scales searched.
        scale_weight: Handicap on the score of a changed scale.
        online: Decide each frame as it comes, with no hindsight.
        backward: Follow each target back from its first box too.
    """

    method: str = "adaptive"
    features: str = "hog"
    scale_mode: str = "multi"
    learning_rate: float | None = None
    kernel_sigma: float | None = None
    label_sigma: float | None = None
    regularization: float = 1e-4
    padding: float = 2.5
    template_size: int = 96
    scale_step: float = 1.05
    scale_weight: float = 0.95
    online: bool = False
    backward: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise OptionError(f"{flag(name)} is {value!r}; give one of {', '.join(choices)}.")
        for name, (least, most) in RANGES.items():
            if not least <= (value := self.number(name)) <= most:
                raise OptionError(f"{flag(name)} is {value}; give a number from {least} to {most}.")
        if self.online and self.backward:
            raise OptionError("--backward reads the video twice; drop it or --online.")
        if self.method != "classic":
            for field in fields(self):
                if field.name not in SHARED and getattr(self, field.name) != field.default:
                    raise OptionError(
                        f"{flag(field.name)} belongs to the classic tracker;"
                        " add --method classic or drop it."
                    )

    @property
    def has_hindsight(self) -> bool:
        """Whether later frames may undo earlier decisions. The classic method is as published."""
        return self.method == "adaptive" and not self.online

    def number(self, name: str) -> float:
        """Return a numeric field, or its published value for these features if it is None."""
        value = getattr(self, name)
        return PUBLISHED[self.features][name] if value is None else value
