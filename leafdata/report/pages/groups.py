"""The page that `dedupe` writes: copies that disagree, and groups with the reasons for them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from leafdata.core.dataset import Dataset
from leafdata.core.parallel import in_threads
from leafdata.core.words import counted
from leafdata.curate.duplicates.groups import COPY_RULES, RULES
from leafdata.curate.selection import CONFLICT
from leafdata.report.drawing import Card
from leafdata.report.pages.cards import Painter
from leafdata.report.pages.render import render
from leafdata.workspace.view import classes_of

_MOST_CONFLICTS, _GROUPS_OF_A_KIND, _CARDS_IN_A_ROW, _CARDS_ON_REQUEST = 100, 8, 6, 240


@dataclass(frozen=True)
class Row:
    title: str
    reasons: str
    cards: list[Card]
    unshown: int


def groups_page(
    links_file: str, dataset: Dataset, links: pd.DataFrame, shown: pd.Index[str] | None, cache: Path
) -> bytes:
    """`shown` names the images whose groups are wanted. Without it, a few of each kind of group are picked."""
    images = dataset.images
    links = links.assign(group=links["first"].map(images["group"]))
    conflicts = images[images["excluded"] == CONFLICT]
    if shown is None:
        kinds, most = _worth_a_look(dataset, links), _CARDS_IN_A_ROW
    else:
        kinds, most = {"Groups": list(images.loc[shown, "group"].unique())[:_MOST_CONFLICTS]}, _CARDS_ON_REQUEST
        conflicts = conflicts[conflicts["group"].isin(kinds["Groups"])]
    photos = conflicts["photo"].unique()
    in_conflict = conflicts[conflicts["photo"].isin(photos[:_MOST_CONFLICTS])].groupby("photo").head(_CARDS_IN_A_ROW)
    members = images[images["group"].isin([group for groups in kinds.values() for group in groups])]
    members = _in_showing_order(members).groupby("group").head(most)
    cards = _cards(dataset, in_conflict.index.union(members.index), cache)

    def row(group: str) -> Row:
        own, ids = images[images["group"] == group], members.index[members["group"] == group]
        title = f"{counted(len(own), 'image')} of {counted(own['photo'].nunique(), 'photo')}"
        return Row(title, _reasons(links[links["group"] == group]), [cards[each] for each in ids], len(own) - len(ids))

    return render(
        "groups.html",
        images=len(images),
        photos=images["photo"].nunique(),
        groups=images["group"].nunique(),
        conflicts=[[cards[each] for each in own.index] for _, own in in_conflict.groupby("photo")],
        all_conflicts=len(photos),
        kinds={title: [row(group) for group in groups] for title, groups in kinds.items() if groups},
        links_file=links_file,
    )


def _worth_a_look(dataset: Dataset, links: pd.DataFrame) -> dict[str, list[str]]:
    images, boxes = dataset.images, dataset.boxes
    sizes = images.groupby("group")["photo"].nunique().sort_values(ascending=False, kind="stable")
    classes = boxes.groupby("image_id")["class"].min()
    opinions = classes[classes.index.isin(images.index[images["excluded"] == ""])].groupby(images["group"]).nunique()
    by_likeness = links.dropna().sort_values("likeness", kind="stable")
    candidates = {
        "Groups whose photos have different classes": opinions.index[opinions > 1],
        "The largest groups": sizes.index[sizes > 2],
        "The faintest likenesses between shots": by_likeness.loc[~by_likeness["rule"].isin(COPY_RULES), "group"],
        "The most altered copies": by_likeness["group"],
        "Other groups": links["group"],
    }
    kinds: dict[str, list[str]] = {}
    for title, groups in candidates.items():
        taken = {group for earlier in kinds.values() for group in earlier}
        kinds[title] = [group for group in dict.fromkeys(groups.tolist()) if group not in taken][:_GROUPS_OF_A_KIND]
    return kinds


def _in_showing_order(images: pd.DataFrame) -> pd.DataFrame:
    """Those in use first, so that a short row shows different photos."""
    return images.assign(unused=images["excluded"] != "").sort_values(["unused", "file"])


def _cards(dataset: Dataset, ids: pd.Index[str], cache: Path) -> dict[str, Card]:
    painter, fates = Painter(dataset, cache), dataset.images.loc[ids, "excluded"].replace(CONFLICT, "")
    titles = [
        f"{classes} ({fate})" if fate else classes
        for classes, fate in zip(classes_of(dataset, ids), fates, strict=True)
    ]
    return dict(
        zip(ids, in_threads(lambda pair: painter.card(*pair), list(zip(ids, titles, strict=True))), strict=True)
    )


def _reasons(links: pd.DataFrame) -> str:
    reasons = []
    for rule, own in links.groupby("rule", sort=False)["likeness"]:
        weakest = f", likeness from {own.min():.2f}" if own.notna().any() else ""
        reasons.append(f"{RULES[str(rule)]} ({counted(len(own), 'link')}{weakest})")
    return "; ".join(reasons)
