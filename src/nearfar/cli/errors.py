"""What to make of an exception."""


def describe(error: Exception) -> str:
    """An error as a sentence."""
    if hasattr(error, "format_message"):  # a usage error, whose class Typer does not export
        return " ".join(str(error.format_message()).split())
    if isinstance(error, OSError) and error.strerror:
        action = f"open {error.filename}" if error.filename else "go on"
        return f"Cannot {action}: {error.strerror.lower()}."
    if isinstance(error, ValueError | OSError | MemoryError) and str(error):
        return " ".join(str(error).splitlines())
    return f"nearfar failed unexpectedly with {error!r}."


def was_interrupted(error: BaseException | None) -> bool:
    """Compiled libraries report a Ctrl-C as the cause of an error of their own."""
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
