"""Who made a model, whoever sells it."""

import re
from functools import lru_cache
from typing import Final

# The first that is found in a model's name wins: DeepSeek's distilled models also name Llama or Qwen.
FAMILIES: Final = {
    "anthropic": r"claude",
    "deepseek": r"deepseek",
    "nvidia": r"nemotron",
    "openai": r"(chat)?gpt|o[134](?![a-z0-9])|codex|dall-?e|whisper|sora|tts-1|text-embedding-(3|ada)",
    "google": r"gemini|gemma|imagen|veo|text-(multilingual-)?embedding-0",
    "meta": r"(code)?llama",
    "mistral": r"(mi[sx]|minis|magis|codes|devs|pix|vox)tral",
    "aws": r"nova(?![a-z]|-\d$)|titan",
    "cohere": r"cohere|command",
    "x-ai": r"grok",
    "alibaba": r"qwen|qwq",
    "moonshotai": r"kimi",
    "zai": r"glm",
    "minimax": r"minimax",
    "microsoft": r"phi(?![a-z])",
    "ai21": r"jamba",
    "writer": r"palmyra",
    "perplexity": r"sonar",
}


@lru_cache(1024)
def maker_of(model: str) -> str | None:
    return next((maker for maker, family in FAMILIES.items() if re.search(rf"(?<![a-z0-9])({family})", model.lower())), None)
