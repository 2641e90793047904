"""The models, which turn a pre-token into IDs. Each one plugs into `pretoken_encoding`."""
