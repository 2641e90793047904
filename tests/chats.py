"""Conversations, and chat templates in the usual styles that mark their own turns."""

SPECIALS = ["<|im_start|>", "<|im_end|>", "<s>", "</s>", "<|pad|>"]

# « and » stand for the marks of `{% generation %}`.
_TEMPLATES = {
    "chatml": (
        "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}"
        "{% if m.role == 'assistant' %}«{{ m.content }}{% for call in m.tool_calls %}"
        "<call>{{ call.function | tojson }}</call>{% endfor %}<|im_end|>»"
        "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\\n' }}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "forgets_reasoning": (
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}{% if m.role == 'assistant' %}«"
        "{{ m.content if loop.last else m.content.split('</think>')[-1] | trim }}<|im_end|>»"
        "{% else %}{{ m.content | trim }}<|im_end|>{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
    "no_prompt": (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}"
        "«{{ ' ' + m.content + eos_token }}»{% else %}[INST] {{ m.content }} [/INST]{% endif %}"
        "{% endfor %}"
    ),
    "prose": (
        "{% for m in messages %}{{ m.role | title }}:{% if m.role == 'assistant' %}"
        "«{{ ' ' + m.content + eos_token }}»{% else %}{{ ' ' + m.content + '\\n\\n' }}{% endif %}"
        "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
    ),
    "always_prompts": (
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}{% if m.role == 'assistant' %}"
        "«{{ m.content }}<|im_end|>»{% else %}{{ m.content }}<|im_end|>{% endif %}{% endfor %}"
        "<|im_start|>assistant{{ '\\n' }}"
    ),
    "own_last_token": (
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}{% if m.role == 'assistant' %}"
        "«{{ m.content }}{{ eos_token if loop.last else '<|im_end|>' }}»"
        "{% else %}{{ m.content }}<|im_end|>{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    ),
}
STOCK = {name: text.replace("«", "").replace("»", "") for name, text in _TEMPLATES.items()}
MARKED = {
    name: text.replace("«", "{% generation %}").replace("»", "{% endgeneration %}")
    for name, text in _TEMPLATES.items()
}

_CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Where"}}}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Now", "parameters": _CITY}}
]
_WORDS = [
    "the",
    "é",
    "中文",
    "\n",
    " ",
    "\n\n",
    "1",
    '"',
    "<",
    "\nAssistant:",
    "[/INST]",
    "\U000f0000",
]


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


HELLO = [user("Hi"), assistant("Hello")]
TWO_TURNS = [*HELLO, user("More"), assistant("Sure")]


def calling(text, *cities):
    """An assistant's message with a call for each city, and the tools' answers."""
    calls = [
        {"id": f"call{i:05}", "type": "function", "function": {"name": "weather"}}
        for i in range(len(cities))
    ]
    for call, city in zip(calls, cities, strict=True):
        call["function"]["arguments"] = {"city": city}
    results = [
        {"role": "tool", "tool_call_id": call["id"], "name": "weather", "content": "cold"}
        for call in calls
    ]
    return [assistant(text, tool_calls=calls), *results]


def random_chat(rng, has_tools=False):
    def text():
        return " ".join(rng.choices(_WORDS, k=rng.choice([0, 1, 3, 20])))

    messages = [{"role": "system", "content": text()}] * rng.randint(0, 1)
    for _ in range(rng.randint(1, 3)):
        messages.append(user(text()))
        if has_tools and rng.random() < 0.5:
            messages += calling(text(), *(text() for _ in range(rng.randint(1, 2))))
        messages.append(assistant(rng.choice(["", f"<think>{text()}</think>"]) + text() + "."))
    return {"messages": messages + [user(text())] * (rng.random() < 0.2)} | (
        {"tools": TOOLS} if has_tools else {}
    )


def expected_row(auto, record, marked):
    """The IDs and labels of transformers, under a template with marks."""
    found = auto.apply_chat_template(
        record["messages"],
        tools=record.get("tools"),
        chat_template=marked,
        return_assistant_tokens_mask=True,
    )
    pairs = zip(found["input_ids"], found["assistant_masks"], strict=True)
    return found["input_ids"], [token if is_trained else -100 for token, is_trained in pairs]


def trained_texts(model, labels):
    """The text of each stretch that has labels."""
    words = " ".join(map(str, labels)).split("-100")
    return [model.decode(list(map(int, each.split()))) for each in words if each.strip()]
