"""Answers to new questions."""

from hyperqa.flows.summaries.text import Summary, table

MOST_CHAINS = 8
MOST_ANSWERS = 20


def answers(asked: Summary) -> str:
    if "suggestions" in asked:
        nearest = [f"  {name}" for name in asked["suggestions"]]
        refusal = "No entity was linked, so there is no answer. Name one, or pass --entity."
        return "\n".join([refusal + " The nearest names:" * bool(nearest), *nearest])
    lines = [f"Linked: {', '.join(asked['entities']) or 'no entity'}"]
    if asked["unsure"]:
        lines.append("The model is unsure." if asked["answers"] else "The model found no answer.")
    chosen = [answer["answer"] for answer in asked["answers"] if answer["in_set"]]
    if len(chosen) > 1:
        lines.append(f"{len(chosen)} answers: {', '.join(chosen)}")
    shown = [answer for answer in asked["answers"] if answer["in_set"] or answer["probability"] >= 0.001]
    for rank, answer in enumerate(shown[:MOST_ANSWERS], 1):
        lines.append(f"{rank}. {answer['answer']}  ({answer['probability']:.1%})")
        lines += [f"     {' > '.join(chain)}" for chain in answer["evidence"][-MOST_CHAINS:]] or [
            "     (no fact behind it)"
        ]
    return "\n".join(lines)


def predictions(predicted: Summary) -> str:
    shown = [
        {name: row[name] for name in ("question_id", "text", "answer", "probability")}
        for row in predicted["predictions"][:10]
    ]
    query = f"FROM predictions WHERE evaluation_id = '{predicted['evaluation_id']}'"
    rejects = [
        f"Rejected: {reject['reason']}" + f" (line {reject['line']})" * bool(reject["line"])
        for reject in predicted["rejects"]
    ]
    count = f"{predicted['questions']:,} questions, {predicted['unanswered']:,} of them without an answer"
    return "\n".join([table(shown), "", *rejects, f'{count}. See them all: hyperqa sql "{query}"'])
