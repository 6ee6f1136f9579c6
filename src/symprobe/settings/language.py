"""How a language model is run."""

from dataclasses import dataclass

from symprobe.settings.base import BaseSettings, setting


@dataclass(frozen=True)
class LanguageOptions(BaseSettings):
    chat_template: bool = setting(False, "Wrap each prompt in the language model's chat template.")
    batch_size: int = setting(32, "Prompts per forward pass.", at_least=1)
    four_bit: bool = setting(False, "Load the language model in 4 bits. Needs bitsandbytes.")
