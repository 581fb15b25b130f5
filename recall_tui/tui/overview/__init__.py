"""The Overview screen: where the tokens went, over the whole history."""
