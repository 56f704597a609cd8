"""The base of every type in the model."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import SchemaError


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: object) -> Self:
        """A copy with these fields changed, and validated."""
        return self.model_validate({name: getattr(self, name) for name in self.model_fields_set} | changes)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        """A type is built on first use, and pydantic reports a Ctrl-C in that moment as a faulty schema."""
        try:
            return super().model_rebuild(**options)
        except SchemaError as error:
            if "KeyboardInterrupt" in str(error):
                raise KeyboardInterrupt from None
            raise


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like content."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
