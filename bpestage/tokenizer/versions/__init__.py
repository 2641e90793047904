"""How one tokenizer relates to an earlier one: their IDs, their changes and their descent."""
