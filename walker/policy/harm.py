"""
Whether a link or a button changes something. It knows no product.

No word settles it, since "Cancel" may be a control or the title of a bug report. So each piece of evidence has a
weight, and a link is an action if the weights add up to `_ENOUGH`:

- for it: a verb in its URL, an order in its label or icon, the look and place of a control, and an item to act on;
- against it: whatever shows that its label is the name of a page.

A visitor with no credentials can change little, so a word is then not enough: the link must also look like a control.
The weights were set by hand, to give the verdicts in ``tests/policy/test_actions.py``.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from walker.document.controls import Control
from walker.policy.operations import ActionURL, Order, Place
from walker.policy.verbs import Effect, Verb, isNoun, isWordedAsOrder, pointsAtItem, vocabularyOf, wordsOf

_ENOUGH = 10


class _ByVerb(NamedTuple):
    """A weight for each kind of verb."""

    opens: int
    changes: int
    mayDestroy: int
    destroys: int
    signsOut: int

    def of(self, verb: Verb) -> int:
        if verb.effect < Effect.DESTROYS:
            return self.changes if verb.effect is Effect.CHANGES else self.opens
        if verb.isDoubtful:
            return self.mayDestroy
        return self.destroys if verb.effect is Effect.DESTROYS else self.signsOut


_IN_URL = {
    Place.COMMAND: _ByVerb(100, 100, 100, 100, 100),
    Place.AFTER_OBJECT: _ByVerb(4, 30, 30, 35, 35),
    Place.BEFORE_OBJECT: _ByVerb(4, 8, 10, 35, 35),
    Place.PARAMETER: _ByVerb(2, 8, 10, 20, 24),
    Place.ALONE: _ByVerb(2, 3, 10, 20, 24),
}
#: The same for a label: "Cancel this order", "Cancel", "Cancel order", and "Cancel button does nothing".
_IN_POINTED_LABEL = _ByVerb(7, 12, 18, 18, 18)
_IN_BARE_LABEL = _ByVerb(7, 8, 12, 14, 18)
_IN_SHORT_LABEL = _ByVerb(0, 6, 8, 14, 18)
_IN_LONG_LABEL = _ByVerb(0, 6, 6, 10, 10)
_LONGEST_SHORT_LABEL = 3

_DESTROYING_ICON = re.compile(
    r"trash|delete|remove|(?<![a-z])(?:bin|del|(?:log|sign).?out|power.off)(?![a-z])|[🗑❌✖✕✗✘×]"
)
_ARROW = re.compile(r"(?<![a-z])(?:left|right)(?![a-z])|[←→«»‹›◀▶<>]")
_MISSING = re.compile(r"(?<!\S)(?:new|missing|nonexistent|redlink|create\w*)(?!\S)")
_IN_WORDS = {"button": "a button", "icon": "an icon", "menu entry": "a menu entry"}
#: A title has these in its slug, and a programmer's route does not.
_ARTICLES = frozenset({"a", "an", "the", "your"})


class _Sign(NamedTuple):
    weight: int = 0
    #: What the user is told, if this is the heaviest.
    words: str = ""


def signOfAction(url: ActionURL, control: Control, *, isSignedIn: bool) -> str | None:
    """What shows that following `control` to `url` changes something, in words. None if it seems to lead to a page."""
    if token := url.token(isSignedIn):
        return token
    link = _Link(url, control)
    if not (isSignedIn or link.mayHarmAnonymously()):
        return None
    signs = [link.signInURL(), link.signInLabel(), link.signInLook()]
    weight = sum(sign.weight for sign in signs) + link.weightOfObject() - link.weightAsName()
    return max(signs, key=lambda sign: sign.weight).words if weight >= _ENOUGH else None


def signInURL(url: ActionURL, *, isSignedIn: bool, isAsset: bool = False) -> str | None:
    """The same for a URL that no reader clicks on, such as a redirect's or an image's. Only a plain order counts."""
    # An image's URL is often signed, and a script's often lists modules by name.
    if token := url.token(isSignedIn and not isAsset):
        return token
    for verb, place, sign in url.orders(vocabularyOf("")):
        isPlain = verb.effect >= Effect.DESTROYS and not verb.isDoubtful
        if (place is Place.COMMAND and not verb.isDoubtful) or (isPlain and place is Place.AFTER_OBJECT):
            return sign
        if isPlain and isSignedIn and not (isAsset and place is Place.PARAMETER):
            return sign
    return None


def signInRequest(url: ActionURL, method: str) -> str | None:
    """The same for a script's request, with its body's fields as parameters. One that only reads may have a token."""
    for verb, place, sign in url.orders(vocabularyOf("")):
        if place is Place.PARAMETER:
            isOrder = verb.effect >= Effect.DESTROYS and not verb.isDoubtful
        else:
            isOrder = method == "POST" or (verb.effect >= Effect.CHANGES and not verb.isDoubtful)
        if isOrder:
            return sign
    return None


def effectOfButton(control: Control, *, isStrict: bool) -> Effect | None:
    """
    The most that a control with no URL may do, by its icon and by any word of its label. None if they do not say.

    A doubtful word counts only if `isStrict`, and then only as the label's own verb.
    """
    verbs, words = vocabularyOf(control.language), wordsOf(control.label)
    if _DESTROYING_ICON.search(f"{control.hints.lower()} {'' if words else control.label}"):
        return Effect.DESTROYS
    own = verbs.inLabel(control.label)
    others = filter(None, (verbs.verbAt(words[start : start + 3]) for start in range(len(words))))
    # "Show new posts" opens no form.
    effects = [each.effect for each in others if not each.isDoubtful and each.effect is not Effect.OPENS]
    return max(effects + ([own.effect] if own and (isStrict or not own.isDoubtful) else []), default=None)


class _Link:
    """The evidence about one control and its URL."""

    def __init__(self, url: ActionURL, control: Control) -> None:
        self._url, self._control = url, control
        self._verbs = vocabularyOf(control.language)
        self._orders = url.orders(self._verbs)
        self._words = wordsOf(control.label)
        self._verb = self._verbs.inLabel(control.label)
        #: What its label orders. `Effect.READS` stands for no order too.
        self._effect = self._verb.effect if self._verb else Effect.READS
        self._isPointed = pointsAtItem(self._words)
        self._isStyled = bool(control.style) and not (control.isNavigation and control.style == "menu entry")
        self._isSlug = url.carries(control.label)
        names = set(filter(self._isOtherName, control.peers))
        self._isAmongNames = bool(names) and 2 * len(names) >= len(control.peers)
        #: Whether each item has a link with this label, and the URL has it as the name of an operation.
        self._isOperation = (control.isRepeated or control.endsInItem) and url.putsBeforeItem(control.label)
        self._isRepeated = (control.isRepeated or self._isOperation) and not (control.isTitle or self._isAmongNames)
        #: Whether the URL is a file's, and nothing else.
        self._isStatic = url.isStatic and not (self._orders or self._isOperation)

    def mayHarmAnonymously(self) -> bool:
        """Whether it has a command, or both looks like a control and has a verb that destroys."""
        url, control = self._url, self._control
        looksLikeControl = self._isStyled or self._isRepeated or not (control.label or control.isTitle)
        destroys = self._verb is not None and self._effect >= Effect.DESTROYS and not self._verb.isDoubtful
        for verb, place, _ in self._orders:
            if place is Place.COMMAND and verb.effect is Effect.CHANGES and (control.isTitle or self._isAmongNames):
                continue
            if place is Place.COMMAND and (not verb.isDoubtful or looksLikeControl or url.isOperation):
                return True
            if verb.effect is Effect.DESTROYS and place is Place.ALONE:
                return destroys and (self._isPointed or (self._isStyled and control.isBesideItem))
            if verb.effect is Effect.DESTROYS and (looksLikeControl or (self._effect and not verb.isDoubtful)):
                return True
        return destroys and bool(url.parameters) and (len(self._words) == 1 or self._isPointed or self._isStyled)

    def signInURL(self) -> _Sign:
        return max((_Sign(self._weightOf(order), order.sign) for order in self._orders), default=_Sign())

    def signInLabel(self) -> _Sign:
        """An order in its words or its icon."""
        url, control, verb, words = self._url, self._control, self._verb, self._words
        if not words or control.style == "icon" or (self._isStyled and not verb and url.hasObject):
            icon = _DESTROYING_ICON.search(f"{control.hints.lower()} {'' if words else control.label}")
            if icon and (control.itemHasPage or not self._isStatic):
                return _Sign(14, f"a link that shows {icon[0]!r}")
        if self._isStatic or self._onlyReads:
            return _Sign()
        if verb is None:
            return _Sign(6, f"a link that says {control.label!r}") if isWordedAsOrder(words) else _Sign()
        if self._isPointed:
            weight = _IN_POINTED_LABEL.of(verb)
        elif len(words) == 1 or self._isStyled or self._isRepeated or verb.comesLast:
            weight = _IN_BARE_LABEL.of(verb)
        else:
            weight = (_IN_SHORT_LABEL if len(words) <= _LONGEST_SHORT_LABEL else _IN_LONG_LABEL).of(verb)
        if verb.word in ("add", "create"):  # there may be no form at all
            weight = 8
        if verb.word == url.name and not verb.isDoubtful:  # "Leave team", at /team/leave
            weight += 2
        return _Sign(weight, f"a link that says {verb.word!r}")

    def signInLook(self) -> _Sign:
        """The look and the place of a control, in any language."""
        url, control = self._url, self._control
        if self._isStatic or control.isNavigation or self._onlyReads or self._effect is Effect.OPENS:
            return _Sign()
        style, repeated = _IN_WORDS.get(control.style), "a link that is repeated beside each item"
        isBeside = control.isBesideItem and self._isStyled
        evidence = (
            (10, isBeside and control.itemHasPage and (url.hasObject or control.endsInItem), f"{style} beside an item"),
            (10, self._isRepeated and (self._isOperation or (control.isBesideItem and not url.parameters)), repeated),
            (8, control.style == "icon" and url.identifiers and not isBeside, "an icon alone"),
            (8, self._isStyled and url.isAboutPage, f"{style} that acts on the page's item"),
            (6, isBeside, f"{style} beside an item"),
            (6, self._isRepeated, repeated),
        )
        return next((_Sign(weight, words) for weight, holds, words in evidence if holds), _Sign())

    def weightOfObject(self) -> int:
        """How much its URL looks like an operation on an item. No link is an action by this alone."""
        url = self._url
        if url.isOperation and not (self._control.endsInItem and not url.arguments):
            return 4
        return 3 if url.arguments else 2 if url.identifiers and not url.isMember else 0

    def weightAsName(self) -> int:
        """How strongly it seems to be the name of a page."""
        url, control, words = self._url, self._control, self._words
        if self._isStyled or self._isRepeated or not control.label:
            return 4 * self._isAmongNames
        isSentence = len(words) > _LONGEST_SHORT_LABEL and not self._isPointed
        isTerse = self._isPointed or (self._effect >= Effect.DESTROYS and not (isSentence or url.parameters))
        givesNoOrder = not (self._effect or isWordedAsOrder(words))
        evidence = (
            (16, control.isFile),
            (4, control.isTitle),
            (8, self._isAmongNames),
            (10, self._isAmongNames and control.leadsItem),
            (2, isSentence and (control.leadsItem or url.isMember)),
            (5, givesNoOrder and (len(words) != 1 or url.isStatic)),
            (3, control.isNavigation and self._verb is not None and self._verb.isDoubtful),
            (10, self._isSlug and not (isTerse or url.isOperation)),
            (14, self._isSlug and not _ARTICLES.isdisjoint(words)),
            (30, url.isInNamingFolder and not self._isPointed and self._effect is not Effect.SIGNS_OUT),
            (16, self._isRecord),
        )
        return sum(weight for weight, holds in evidence if holds)

    def _weightOf(self, order: Order) -> int:
        control, (verb, place, _) = self._control, order
        if place is Place.COMMAND:
            isPage = self._opensNamedPage if verb.effect is Effect.OPENS else verb.isDoubtful and control.isNavigation
        else:
            isName = control.isFile or self._isRecord or (control.leadsItem and self._isAmongNames)
            isName |= verb.effect is Effect.CHANGES and self._isSlug and len(self._words) > 1  # /7/blue-watch
            isPage = isName and not self._isRepeated and verb.word in "".join(self._words)
        # /cart/add/7 has no form at all, and a script for a new post may make a draft.
        creates = verb.word == "add" or (verb.word in ("new", "create") and self._url.extension)
        return 0 if isPage else 16 if creates and place is Place.BEFORE_OBJECT else _IN_URL[place].of(verb)

    @property
    def _isRecord(self) -> bool:
        """Whether it is the title of a row, and its URL says that it only shows that row or opens its form."""
        verb = self._verbs.inName(self._url.name)
        shows = (
            verb.effect <= Effect.OPENS and verb != self._verb if verb else self._url.isMember and self._control.peers
        )
        return self._control.isTitle and bool(shows)

    @property
    def _opensNamedPage(self) -> bool:
        """A wiki links to a missing article, and an admin interface to a record, by the form that edits it."""
        control = self._control
        if self._isStyled or control.isNavigation or not control.label:
            return False
        isMissing = _MISSING.search(control.hints) and not (self._effect or self._isRepeated or control.isBesideItem)
        return self._isSlug or bool(isMissing and len(self._words) > 1) or control.isOnlyWayToRow

    @property
    def _onlyReads(self) -> bool:
        """Whether its label, its icon or its URL says so. A count or a noun names a page, and an arrow turns one."""
        url, control = self._url, self._control
        if self._verb:
            return self._verb.effect is Effect.READS
        isIcon = control.style == "icon"
        words = [*self._words, *(word for each in (url.name, *url.commands) for word in wordsOf(each))]
        words += wordsOf(control.hints) if isIcon else ()
        if effects := [verb.effect for word in words if word != "link" and (verb := self._verbs.verbAt([word]))]:
            return max(effects) is Effect.READS
        if isIcon:
            return bool(_ARROW.search(f"{control.hints} {control.label}"))
        isCount = any(map(str.isdigit, control.label)) and not self._isStyled
        return isCount or (isNoun(self._words) and (self._isSlug or self._isOperation))

    def _isOtherName(self, label: str) -> bool:
        """Whether another item's label is its name. Controls share their verb, or are each a short order."""
        words, verb = wordsOf(label), self._verbs.inLabel(label)
        if label == self._control.label or verb is None:
            return label != self._control.label
        isTitle = self._control.isTitle or len(words) > 2 or (verb.effect is Effect.READS and len(words) > 1)
        return isTitle and verb != self._verb and not pointsAtItem(words)
