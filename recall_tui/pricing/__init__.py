"""What a model charges and how much it can read. Unknown is None, never zero."""

from recall_tui.pricing.catalog import Catalog
from recall_tui.pricing.rates import Charges, Rates, Tiers

__all__ = ["Catalog", "Charges", "Rates", "Tiers"]
