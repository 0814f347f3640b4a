"""A policy that always makes one choice and notes what it is told."""

from spitguard import Action, Gatekeeper, Settings
from spitguard.bandit.policy import Choice, Policy
from spitguard.screening.observer import Observer


class Spy(Policy):
    def __init__(self, action=Action.PRESS_DIGIT):
        self.action, self.asked, self.learned, self.taught, self.doubted = action, [], [], [], []

    def decide(self, context, now):
        self.asked.append(context)
        return Choice(self.action)

    def learn(self, context, action, outcome, now, choice=None, weight=1.0):
        self.learned.append((context, action, outcome))

    def teach(self, context, spam, now, weight=1.0):
        self.taught.append((context, spam))

    def doubt(self, values, now):
        self.doubted.append(values)


class Receipts(Spy):
    """It holds the labels that it was taught, until they are taken back."""

    def __init__(self):
        super().__init__()
        self.labels = []

    def teach(self, context, spam, now, weight=1.0):
        super().teach(context, spam, now)
        self.labels.append(spam)
        return spam

    def unteach(self, receipt):
        self.labels.remove(receipt)

    def dump(self):
        return {"labels": list(self.labels)}

    def restore(self, state):
        self.labels = list(state["labels"])


def observe(gate, **methods):
    """Such as `observe(gate, learned=lessons.append)`."""
    gate.observers.append(observer := Observer())
    vars(observer).update(methods)


def strict_gate(**settings):
    """A Gatekeeper whose learner tests everyone, so that only a rule can let a call ring."""
    return Gatekeeper(Settings(**settings), Spy())
