"""Turns conversations into rows of IDs, with labels that cover what the assistant says.

Here is the way of one record, with a ChatML template:

    {"conversations": [{"from": "human", "value": "2+2?"}, {"from": "gpt", "value": "4"}]}

1. `records` and `messages` read any of the usual layouts into a `Chat`, the one that templates
   take. They also say which messages are to be trained on, here the second:

       [{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]

2. `template` renders the chat. `forms` first gives calls and parts the form that this template
   expects, and `sandbox` keeps the template within `limits`:

       <|im_start|>user\\n2+2?<|im_end|>\\n<|im_start|>assistant\\n4<|im_end|>\\n

3. `skeletons` makes the same chat with a placeholder for each text. Its rendering shows what the
   template itself writes:

       <|im_start|>user\\nZc00000qZ<|im_end|>\\n<|im_start|>assistant\\nZc00001qZ<|im_end|>\\n

4. `turns` finds the answer in the skeleton, and notes its place by landmarks: it starts after the
   second `<|im_start|>` and the rest of the generation prompt, `assistant\\n`, and it stops after
   the second `<|im_end|>`. The same landmarks then give its span in the real text, `4<|im_end|>`.
   `openings` and `endings` learn those two places by `probing` the template. If a message itself
   spells `<|im_end|>`, `look_alikes` keeps that text from counting as a landmark, or as a token.

5. `coverage` checks that the rendering has each text of the chat: `4` within the answer's span,
   and `2+2?` anywhere. If a template drops a turn's text only because later messages follow,
   `rows` makes a further row that ends with that turn.

6. `encoder` encodes the text in one piece, and marks the tokens that overlap the span.

`rendering` runs steps 1 to 5, and is the place to start reading.
"""
