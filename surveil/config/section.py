"""The base of every section of config.toml."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    # Errors never quote a value, which could be a password.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)
