"""A backend's reply as text, and the thinking in it."""

import re

_TAGS = ("think", "thinking", "thoughts?", "reason(?:ing)?", "analysis", "scratchpad", r"\w{1,12}[:_]think")
# What opens and what closes the thinking, for each family of models.
_FAMILIES = (
    *((f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma
    ("<unused94>", "<unused95>"),  # MedGemma
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|think\|>", r"<\|(?:content|/think)\|>"),  # Solar
    ("Here is my thought process:", "Here is my response:"),  # Granite
    (  # gpt-oss, with its special tokens and as a decoder leaves it without them
        r"<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?|\A\s*+(?-i:analysis(?! ?[a-z]|:))",
        r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?|assistantfinal|\A(?-i:final(?![ a-z]))",
    ),
)
_MARKER = re.compile(
    "|".join(f"(?P<open_{n}>{opening})|(?P<close_{n}>{closing})" for n, (opening, closing) in enumerate(_FAMILIES)),
    re.IGNORECASE,
)


def reply_text(reply: object) -> str:
    """Nothing, a string or a list of chunks, as text that UTF-8 can hold. Thinking chunks go inside `<think>`."""
    text, thinking = "", False
    for chunk in reply if isinstance(reply, list) else [reply]:
        if words := _chunk_text(chunk):
            was, thinking = thinking, isinstance(chunk, dict) and chunk.get("type") in ("thinking", "reasoning")
            text += "<think>" * (thinking > was) + "</think>" * (was > thinking)
            text += words.replace("</think>", "") if thinking else words
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _chunk_text(chunk: object) -> str:
    match chunk:
        case str():
            return chunk
        case [*chunks]:
            return "".join(map(_chunk_text, chunks))
        case {"thinking": inner} | {"text": inner}:
            return _chunk_text(inner)
    return ""


def ends_in_thinking(text: str) -> bool:
    """Whether the reply stops inside its thinking, as one that ran out of tokens does."""
    return drop_thinking(text)[1]


def open_thinking(prompt: str) -> str:
    """The marker with which a chat template opened the thinking at the prompt's end, or ""."""
    end = len(prompt.rstrip())
    last_line = prompt.rfind("\n", 0, end) + 1
    last = [marker for marker in _MARKER.finditer(prompt, last_line) if marker.end() == end]
    return last[0][0] if last and str(last[0].lastgroup).startswith("open") else ""


def drop_thinking(text: str) -> tuple[str, bool]:
    """The text outside the thinking, and whether thinking is left open."""
    visible: list[str] = []
    start, inside = 0, ""
    for marker in _MARKER.finditer(text):
        action, family = str(marker.lastgroup).split("_")
        if inside:
            if (action, family) == ("close", inside):
                start, inside = marker.end(), ""
        elif action == "open":
            visible.append(text[start : marker.start()])
            inside = family
        else:  # The prompt opened the thinking.
            visible, start = [], marker.end()
    return "\n".join(visible if inside else [*visible, text[start:]]), bool(inside)
