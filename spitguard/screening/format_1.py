"""What `Gatekeeper.dump` gave in format 1, where most things were known by their position, put by name."""

from typing import Any

FIELDS = """number prefix name attestation signer origination locality history address network domain
    user_agent header_order codecs call_id_shape sdp_shape""".split()  # noqa: SIM905
_BALL = "mean variance dtmf dtmf_variance talk_llr caller_llr calls failed short seen born".split()  # noqa: SIM905
_HISTORIES = ["first call", "redial", "same line", "regular", "other lines", "many lines", "rapid", "unknown"]
_RATES = [f"{history}, {rate}" for history in _HISTORIES for rate in ("new", "quiet", "steady", "quick")]
_OUTCOMES = [f"{what} of {whom}" for what in ("talk", "answers", "ends") for whom in ("wanted", "spam")]
_OUTCOMES += ["press_digit of people", "enter_code of people", "enter_code of spam"]
_ZOOM_BALL = ["id", "parent", "centre", "level", "calls", "failed", "count", "total"]
_CALLER = ["last_at", "last_call", "hurried", "new_lines", "known_lines", "lines"]


def by_name(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not date its balls. Each gets the time of its number's last call, or of the latest."""
    callers = state["history"]["callers"]
    latest = max((record[0] for record in callers.values()), default=0.0)
    policies = {
        name: _balls(saved, callers, latest) if name == "balls" else _cmabfas(saved, latest)
        for name, saved in state["policies"].items()
    }
    history = {"calls": state["history"]["calls"], "columns": _CALLER, "callers": callers}
    return state | {"policies": policies, "history": history, "campaigns": _campaigns(state["campaigns"])}


def _balls(state: dict[str, Any], callers: dict[str, Any], latest: float) -> dict[str, Any]:
    def dated(centre: list[Any], row: list[float]) -> list[Any]:
        return [centre, *row, callers.get(centre[0], [latest])[0]]

    cover = state["cover"]
    views = {
        " ".join(FIELDS[int(place)] for place in places.strip("(,)").split(",")): {
            "balls": [dated(centre, row) for centre, *row in view["balls"]],
            "rates": {name: [[], *row, latest] for name, row in zip(_RATES, view["paces"], strict=False)},
        }
        for places, view in cover["views"].items()
    }
    wide = [[radius, prior, dated(centre, row)] for centre, radius, prior, *row in cover["wide"]]
    clocks = dict(zip(("clock", "founded"), cover["clock"], strict=True))
    outcomes = dict(zip(_OUTCOMES, state["habits"]["counts"], strict=True))
    return dict(zip(("failures", "probes", "peak", "founding"), state["outset"], strict=True)) | {
        "cover": clocks
        | {"fields": FIELDS, "columns": ["centre", *_BALL, "at"], "views": views, "wide": wide},
        "outcomes": {"counts": outcomes, "noted": state["habits"]["noted"]},
    }


def _cmabfas(state: dict[str, Any], latest: float) -> dict[str, Any]:
    covers = {
        arm: [dict(zip(_ZOOM_BALL, row, strict=True), at=latest) for row in rows]
        for arm, rows in state["covers"].items()
    }
    return {"rounds": state["rounds"], "fields": FIELDS, "covers": covers}


def _campaigns(state: dict[str, Any]) -> dict[str, Any]:
    clusters, last_seen = [], {}
    for group in state["groups"]:
        times = group["_times"]
        latest = [
            [*call, at] for call, at in zip(group["_latest"], times[-len(group["_latest"]) :], strict=True)
        ]
        counts = {name: value for name, value in group.items() if not name.startswith("_")}
        clusters.append(counts | {"latest": latest, "times": times})
        last_seen[group["id"]] = max(times)
    anchors = [[anchor, name, last_seen[name]] for anchor, name in state["anchors"] if name in last_seen]
    return {"fields": FIELDS, "clusters": clusters, "anchors": anchors}
