"""The languages that code checks can read."""

import posixpath

# ast-grep's name for each grammar, with the extensions of its files and the other words that name a fence.
_GRAMMARS = {
    "bash": (".sh .bash .zsh", "shell console"),
    "c": (".c .h", ""),
    "cpp": (".cpp .cc .cxx .hpp .hh .hxx", "c++"),
    "csharp": (".cs", "c#"),
    "css": (".css", ""),
    "dart": (".dart", ""),
    "elixir": (".ex .exs", ""),
    "go": (".go", "golang"),
    "haskell": (".hs", ""),
    "hcl": (".hcl .tf .tfvars", "terraform"),
    "html": (".html .htm", ""),
    "java": (".java", ""),
    "javascript": (".js .jsx .mjs .cjs", ""),
    "json": (".json", ""),
    "kotlin": (".kt .kts", ""),
    "lua": (".lua", ""),
    "nix": (".nix", ""),
    "php": (".php", ""),
    "python": (".py .pyi", "python3"),
    "ruby": (".rb .rake", ""),
    "rust": (".rs", ""),
    "scala": (".scala .sc", ""),
    "solidity": (".sol", ""),
    "swift": (".swift", ""),
    "tsx": (".tsx", ""),
    "typescript": (".ts .mts .cts", ""),
    "yaml": (".yaml .yml", ""),
}
_BY_EXTENSION = {extension: name for name, row in _GRAMMARS.items() for extension in row[0].split()}
_BY_WORD = {word: name for name, row in _GRAMMARS.items() for word in (name, *row[1].split())}


def grammar_of_file(path: str) -> str:
    """Empty if there is none, as below."""
    return _BY_EXTENSION.get(posixpath.splitext(path)[1].lower(), "")


def grammar_of_fence(word: str) -> str:
    return _BY_WORD.get(word.lower()) or grammar_of_file(f"example.{word}")


def language_of(grammar: str) -> str:
    """TypeScript has two grammars, and one example serves for both."""
    return "typescript" if grammar == "tsx" else grammar
