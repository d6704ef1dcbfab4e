"""Usage: python offline.py [MODEL]"""

import json
import sys

from qwick import LLM, SamplingParams, StructuredOutputsParams

llm = LLM(model=sys.argv[1] if len(sys.argv) > 1 else "Qwen/Qwen3.5-0.8B", max_model_len=2048)
greedy = SamplingParams(temperature=0, max_tokens=200)

# A batch.
questions = ["What is the largest of 3 8 1 5?", "What is the smallest of 7 2 9?"]
conversations = [[{"role": "user", "content": question}] for question in questions]
for result in llm.chat(conversations, greedy, chat_template_kwargs={"enable_thinking": False}):
    print(result.outputs[0].text)

# A stream.
for chunk in llm.stream(conversations[0], greedy):
    print(chunk.text, end="", flush=True)
print()

# An answer that is sure to fit a schema.
schema = {"type": "object", "properties": {"digit": {"enum": [1, 3, 5, 8]}}, "required": ["digit"]}
strict = SamplingParams(temperature=0, max_tokens=200, structured_outputs=StructuredOutputsParams(json=schema))
print(json.loads(llm.chat(conversations[0], strict)[0].outputs[0].text))
