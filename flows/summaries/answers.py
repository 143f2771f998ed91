"""Answers to new questions."""

from hyperqa.flows.summaries.text import Summary, table

MOST_CHAINS = 8
MOST_ANSWERS = 20
MOST_GUESSES = 3
MOST_PREDICTIONS = 10
LEAST_ALTERNATIVE = 0.05  # probability
LEAST_GUESS = 1 / 3  # below this, a guess is mostly the answer to some other question


def _with_chance(answer: Summary) -> str:
    return f"{answer['answer']}  ({answer['probability']:.1%})"


def _some_of(texts: list[str], most: int) -> str:
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def _split(asked: Summary) -> tuple[list[Summary], list[Summary]]:
    """The answer's members, and its alternatives. "none" comes first, and is a member of no set."""
    chosen = [answer for answer in asked["answers"] if answer["in_set"]] or asked["answers"][:1]
    others = [answer for answer in asked["answers"][1:] if not answer["in_set"]]
    return chosen, [answer for answer in others if answer["probability"] >= LEAST_ALTERNATIVE]


def _answered(asked: Summary) -> list[str]:
    chosen, alternatives = _split(asked)
    lines = [f"Read as: {asked['reading']}" if asked["reading"] else f"Linked: {', '.join(asked['entities'])}"]
    if len(chosen) > 1:
        lines.append(f"{len(chosen):,} answers: {', '.join(answer['answer'] for answer in chosen)}")
    for rank, answer in enumerate(chosen[:MOST_ANSWERS], 1):
        chains = [" > ".join(chain) for chain in answer["evidence"][-MOST_CHAINS:]]
        if earlier := len(answer["evidence"]) - len(chains):
            chains.insert(0, f"({earlier:,} more chains, which --json shows)")
        lines.append(f"{rank}. {_with_chance(answer)}")
        lines += [f"     {chain}" for chain in chains or ["(no fact behind it)"]]
    if alternatives:
        lines.append(f"Less likely: {', '.join(map(_with_chance, alternatives[:MOST_GUESSES]))}")
    return lines


def _declined(asked: Summary) -> list[str]:
    lines = [f"No answer. {asked['reason']}"]
    if asked["reading"]:
        lines.append(f"Closest reading: {asked['reading']}")
    if guesses := [answer["answer"] for answer in _split(asked)[0] if answer["probability"] >= LEAST_GUESS]:
        lines.append(f"Only a guess, not to be relied on: {_some_of(guesses, MOST_GUESSES)}")
    if nearest := [name for name in asked.get("suggestions", []) if name not in asked["reason"]]:
        lines.append(f"Names like the question's words: {', '.join(nearest)}. To settle one, pass --entity.")
    return lines


def answers(asked: Summary) -> str:
    return "\n".join(_declined(asked) if asked["unsure"] or not asked["answers"] else _answered(asked))


def _prediction(row: Summary) -> Summary:
    """An unsure row shows its reason, and not its guess."""
    given = _some_of(row["answers"] or [row["answer"] or ""], MOST_GUESSES)
    return {
        "question_id": row["question_id"],
        "text": row["text"],
        "answer": "-" if row["unsure"] else given,
        "probability": "-" if row["unsure"] else f"{row['probability']:.1%}",
        "unsure": f"yes: {row['reason']}" if row["unsure"] else "no",
    }


def predictions(predicted: Summary) -> str:
    shown = list(map(_prediction, predicted["predictions"][:MOST_PREDICTIONS]))
    query = f"FROM predictions WHERE evaluation_id = '{predicted['evaluation_id']}'"
    rejects = [
        f"Rejected: {reject['reason']}" + f" (line {reject['line']})" * bool(reject["line"])
        for reject in predicted["rejects"]
    ]
    count = f"{predicted['questions']:,} questions, {predicted['unanswered']:,} of them without a sure answer"
    return "\n".join([table(shown), "", *rejects, f'{count}. See them all: hyperqa sql "{query}"'])
