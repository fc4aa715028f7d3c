"""How long work tells its caller what is happening."""


class Progress:
    """Is told how a running step goes. This one is silent; subclass it to show something."""

    def say(self, message: str) -> None:
        """Something that the user should know now, such as a step taken on the way."""

    def update(self, task: str, done: float, total: float, detail: str = "") -> None:
        """How far `task` has come. It has ended when `done` reaches `total`. Any thread may call this."""


SILENT = Progress()
