"""What kind of work a record describes, by the words of its operation, its name or its model."""

import re
from typing import Final

from spantally.dialects.words import Words, word_set, words_of

UNSAID: Final = ""
NO_CALL: Final = "no call"  # it counts tokens, or manages files, batches or stored responses
READ: Final = "read"  # it fetches an answer that an earlier request paid for
GENERATION: Final = "generation"
EMBEDDING: Final = "embedding"
SPEECH: Final = "speech"
TRANSCRIPTION: Final = "transcription"
IMAGE: Final = "image"
AGGREGATE: Final = "aggregate"
TOOL: Final = "tool"
MODEL_WORK: Final = (GENERATION, EMBEDDING, SPEECH, TRANSCRIPTION, IMAGE)

_KINDS: Final = {
    GENERATION: "chat completion completions complete generate generation generations inference llm model response responses "
    "predict converse rerank video ocr",
    EMBEDDING: "embed embedding embeddings embedder",
    SPEECH: "tts speech synthesize synthesis speak",
    TRANSCRIPTION: "stt asr transcribe transcription transcriptions",
    IMAGE: "image images",
    AGGREGATE: "agent workflow flow session conversation turn chain task step summary total totals loop crew pipeline job",
    TOOL: "tool",
}
KINDS: Final = {word: kind for kind, words in _KINDS.items() for word in words.split()}
STORED: Final = word_set("file files upload uploads batch batches job jobs caches store stores models assistants threads")
ANSWERS: Final = word_set("response responses completion completions batch batches result results video")
MANAGING: Final = word_set("create retrieve get list delete cancel upload download content update poll wait status object")
# A function named `get_response` or `fetch_completion` mostly makes a call. An operation of that name does not.
READING_NAMES: Final = word_set("retrieve poll polling")
READING_OPERATIONS: Final = READING_NAMES | word_set("get fetch")
FAILURES: Final = word_set("error failed failure")
_VOCABULARY: Final = STORED | ANSWERS | MANAGING | {"count", *KINDS}

_MODEL_KINDS: Final = (
    (re.compile(r"embed"), EMBEDDING),
    (re.compile(r"whisper|transcribe|scribe_v|(?<![a-z])(?:stt|asr)(?![a-z])"), TRANSCRIPTION),
    (re.compile(r"(?<![a-z])tts(?![a-z])|eleven_|^(?:aura|sonic)\b"), SPEECH),
    (re.compile(r"dall-e|imagen|gpt-image|flux|stable-(?:diffusion|image)"), IMAGE),
)


def _words(text: str) -> Words:
    """LiteLLM's asynchronous operations begin with an `a`."""
    return tuple([word[1:] if word[0] == "a" and word[1:] in _VOCABULARY else word for word in words_of(text)])


def kind_of_operation(operation: str) -> str:
    """Its last word must say so: `llm_setup` and `model_chunk` are no work of a model."""
    words = _words(operation)
    if not words:
        return UNSAID
    last = words[-2] if len(words) > 1 and words[-1] in ("call", "request", "content", "edit") else words[-1]
    if kind := _free_work(words, READING_OPERATIONS):
        return kind
    return _kind_by_last_word(words) if last in KINDS or last == "text" else UNSAID


def kind_of_name(name: str) -> str:
    """By the conventions, what follows a space is a model's, an agent's or a tool's name."""
    if name == "Batch":  # OpenInference names a span after the class of its answer
        return NO_CALL
    for text in (name.partition(" ")[0], name):
        words = _words(text)
        if kind := _free_work(words, READING_NAMES) or _kind_by_last_word(words):
            return kind
    return UNSAID


def kind_of_model(model: str) -> str:
    return next((kind for pattern, kind in _MODEL_KINDS if pattern.search(model.lower())), UNSAID)


def names_a_failure(name: str) -> bool:
    return not FAILURES.isdisjoint(words_of(name))


def _free_work(words: Words, reading: frozenset[str]) -> str:
    found = frozenset(words)
    if ("count" in found or "counter" in found) and not found.isdisjoint(("token", "tokens")):
        return NO_CALL
    if not found.isdisjoint(("tokenize", "tokenizer", "detokenize")):
        return NO_CALL
    if not reading.isdisjoint(found) and not ANSWERS.isdisjoint(found):
        return READ
    if not found.isdisjoint(("delete", "list")) and not ANSWERS.isdisjoint(found):
        return NO_CALL
    is_about_storage = not STORED.isdisjoint(found) and not MANAGING.isdisjoint(found)
    return NO_CALL if is_about_storage and _kind_by_last_word(words) not in MODEL_WORK else UNSAID


def _kind_by_last_word(words: Words) -> str:
    if words[-3:] == ("speech", "to", "text"):
        return TRANSCRIPTION
    kinds = [KINDS[word] for word in words if word in KINDS]
    if kinds and kinds[-1] == GENERATION:  # `speech_generation` is speech
        return next((kind for kind in kinds if kind in MODEL_WORK[1:]), GENERATION)
    return kinds[-1] if kinds else UNSAID
