"""The Hugging Face models that `probe` is given. transformers is imported only if there are any."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from symprobe.api.domains import StatesLike
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.names import model_names
from symprobe.sources.read import PICKLES
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.tasks.domain import Domain
from symprobe.tasks.samples import Samples
from symprobe.tasks.states import Prompts, read_prompts

if TYPE_CHECKING:
    from transformers import PreTrainedModel

ModelLike: TypeAlias = "str | Path | PreTrainedModel"
HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+")


def is_pretrained(source: Any) -> bool:
    """Whether a source can only be a name on the hub, a model's folder or a loaded image model."""
    if not isinstance(source, str | Path):
        return getattr(type(source), "main_input_name", "") == "pixel_values"
    path = Path(source)
    if path.exists() or path.suffix.lower() in (".onnx", ".zip", *PICKLES):
        return (path / "config.json").is_file()
    return bool(HUB_NAME.fullmatch(path.as_posix())) and not path.parent.exists()


@dataclass(frozen=True)
class LanguageModels:
    """Each is a name, a folder or a loaded model."""

    models: Sequence[Any] = ()
    tokenizer: Any = None
    prompts: Prompts | None = None

    @classmethod
    def given(
        cls,
        model: "ModelLike | Sequence[ModelLike] | None",
        tokenizer: Any,
        states: StatesLike | None,
        domain: Domain,
    ) -> "LanguageModels":
        if model is None:
            return NO_MODELS
        if states is None and not isinstance(domain, Samples):
            raise SymprobeError(
                "--model needs --states, a table with the columns state and prompt. An image "
                "model needs --inputs, a folder of pictures."
            )
        require("llm")
        listed = model if isinstance(model, list | tuple) else [model]
        listed = [getattr(one, "_orig_mod", one) for one in listed]  # each shape would compile anew
        models = [one.as_posix() if isinstance(one, Path) else one for one in listed]
        return cls(models, tokenizer, None if states is None else read_prompts(states))

    def names(self, taken: Collection[str]) -> list[str]:
        origins = [
            one if isinstance(one, str) else getattr(one, "name_or_path", "") or "model"
            for one in self.models
        ]
        return model_names(origins, taken)

    def read(self, names: Sequence[str], domain: Domain, settings: ProbeSettings) -> list[Source]:
        """One after the other, so that only one is in memory."""
        if self.models and isinstance(domain, Samples):
            from symprobe.llm.encoders import read_image_model

            return [
                source
                for model, name in zip(self.models, names, strict=True)
                for source in read_image_model(model, self.tokenizer, name, domain, settings)
            ]
        if self.prompts is None:
            return []
        from symprobe.llm.source import read_language_model

        return [
            read_language_model(model, self.tokenizer, name, self.prompts, domain.space, settings)
            for model, name in zip(self.models, names, strict=True)
        ]


NO_MODELS = LanguageModels()
