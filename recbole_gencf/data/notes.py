"""Sentences that tell the user what was decided about their data."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Notes(list[str]):
    def add_count(self, count: int, sentence: str, noun: str = "row") -> None:
        """Unless `count` is 0, note `sentence` with the count and noun in place of `{}`."""
        if count:
            self.append(sentence.replace("{}", counted(count, noun), 1))
