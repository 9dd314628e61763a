"""What shops call their events, and the states of their orders."""

import math
import re
from collections.abc import Mapping

import polars as pl

from alsolike.data.feedback import Kind
from alsolike.errors import InputError
from alsolike.reading.headers import key, keys

IGNORED, UNKNOWN = 254, 255
_NAMES = {
    Kind.VIEW: "view,views,viewed,view item,view product,view content,product view,product viewed,item view,"
    "viewed product,page view,pv,detail,detail view,click,clicks,clicked,select item,product click,"
    "product clicked,visit,open,play,played,watch,watched,listen,read",
    Kind.WISH: "wish,wishlist,add to wishlist,added to wishlist,product added to wishlist,favorite,"
    "favourite,fav,save,saved,bookmark,share",
    Kind.CART: "cart,carts,add to cart,added to cart,add cart,cart add,add to basket,add to bag,basket,atc,"
    "product added,product added to cart,begin checkout,checkout,checkout started,started checkout,"
    "initiate checkout,add payment info,add shipping info",
    Kind.PURCHASE: "purchase,purchases,purchased,buy,bought,order,orders,ordered,ordered product,"
    "placed order,order completed,checkout completed,transaction,sale,sold,paid,conversion,invoice,"
    "payment,kauf,achat,compra",
    Kind.CANCEL: "cancel,cancelled,canceled,cancellation,order cancelled,order canceled,void,voided,storno",
    Kind.RETURN: "return,returns,returned,refund,refunded,order refunded,credit note,retoure",
    Kind.LIKE: "like,liked,thumbs up,upvote,love",
    Kind.RATING: "rating,rate,rated,review,reviewed,product reviewed",
    Kind.DISLIKE: "dislike,disliked,thumbs down,downvote,not interested,hide",
    IGNORED: "ignore,remove from cart,removed from cart,product removed,remove,remove from wishlist,"
    "view item list,product list viewed,view cart,cart viewed,view promotion,select promotion,search,"
    "view search results,scroll,session start,first visit,user engagement,login,logout,sign up,impression",
}
_KINDS = {name: int(kind) for kind, names in _NAMES.items() for name in keys(names)}
_STATES = {
    Kind.CANCEL: r"cancell?(ed|ad[oa])|^cancel$|^void|(failed|expired|declined)$|^trash$|^checkoutdraft$|"
    r"^storn|^ann?ull?(ee?|at[oa]|ad[oa])$|geannuleerd",
    Kind.RETURN: r"refunded|returned|^(refund|return|restocked|chargeback|retoure)$|erstattet|^rembourse|"
    r"reembolsad|rimborsat|terugbetaald|devuelt",
}
_STANDING = (
    r"partial|parcial|partiel|parzial|teil|^(not|non|un)|^(refund|return|cancel)\w*(failed|declined|expired)"
)
_FILES = {
    Kind.VIEW: "(page)?views|clicks",
    Kind.WISH: "wishlists?|favou?rites",
    Kind.CART: "add(ed)?tocarts?",
    Kind.RETURN: "returns|refunds",
}
CHOICES = ", ".join(kind.name.lower() for kind in Kind)


def kinds(names: pl.Series, own: Mapping[str, str]) -> pl.Series:
    """The `Kind` of each distinct event name, `IGNORED` or `UNKNOWN`."""
    for name, kind in own.items():
        if key(kind) not in _KINDS:
            raise InputError(f"--event {name}={kind}: the kind must be one of {CHOICES}, or ignore.")

    exact = {name.strip().casefold(): _KINDS[key(kind)] for name, kind in own.items()}  # -1 differs from 1
    meanings = _KINDS | {key(name): kind for name, kind in exact.items() if not key(name).isdigit()}
    found = [name and exact.get(name.casefold(), meanings.get(key(name), UNKNOWN)) for name in names]
    return pl.Series(found, dtype=pl.UInt8)


def undoings(states: pl.Series) -> pl.Series:
    """For each distinct order status, the kind of event that undoes the purchase, or null."""

    def undoing(state: str) -> int | None:
        found = (kind.value for kind, words in _STATES.items() if re.search(words, state))
        return None if re.search(_STANDING, state) else next(found, None)

    return pl.Series([undoing(key(state or "").removeprefix("wc")) for state in states], dtype=pl.UInt8)


def named_kind(file: str) -> Kind | None:
    """The kind that a file such as views.csv or returns-2024.csv is named after."""
    name = re.sub(r"\d|product|item|export", "", key(file.rpartition("/")[2].partition(".")[0]))
    return next((kind for kind, names in _FILES.items() if re.fullmatch(names, name)), None)


def weights(given: Mapping[str, float]) -> dict[Kind, float]:
    found = {}
    for name, weight in given.items():
        kind = _KINDS.get(key(name), UNKNOWN)
        if kind in (IGNORED, UNKNOWN, Kind.CANCEL, Kind.RETURN, Kind.DISLIKE):
            raise InputError(f"--weight {name}: the kind must be view, wish, cart, purchase, like or rating.")
        if not 0 <= weight < math.inf:
            raise InputError(f"--weight {name}={weight}: a weight must be 0 or more.")
        found[Kind(kind)] = weight
    return found
