"""What the simulated shop sells. Brands and product names are made up."""

from typing import NamedTuple
from urllib.parse import quote

SPRING, SUMMER, AUTUMN, WINTER = 120, 200, 285, 10  # days of the year
COLOURS = ("Moss", "Slate", "Ember")
SIZES = ("S", "M", "L", "XL")
SHOES = ("38", "40", "42", "44")
BRANDS = ("Skyvane", "Oakhollow", "Torvik Works", "Featherfell", "Brackenby", "Ironcairn")
NAMES = (
    "Alder", "Aurora", "Basalt", "Birch", "Boreal", "Cairn", "Canyon", "Cirrus", "Comet", "Delta", "Drift",
    "Fjord", "Flint", "Glen", "Granite", "Harrier", "Heron", "Juniper", "Kestrel", "Larch", "Lynx", "Meadow",
    "Mistral", "Moraine", "Otter", "Pika", "Ridge", "Rowan", "Summit", "Tarn", "Tundra", "Zephyr",
)  # fmt: skip


class Activity(NamedTuple):
    name: str
    peak: int  # the busiest day of the year
    region: str  # where most of its followers live
    colour: str


class Style(NamedTuple):
    name: str
    markup: float
    pitch: str


class Category(NamedTuple):
    name: str
    noun: str
    price: float
    outline: str  # an SVG path in a 24 by 24 box
    options: tuple[str, ...] = ()
    goes_with: str | None = None
    lasts: int = 0  # days until a consumable is bought again


ACTIVITIES = (
    Activity("camping", SUMMER, "lowlands", "#2f7d4f"),
    Activity("cooking", SUMMER, "lowlands", "#c2571a"),
    Activity("hiking", AUTUMN, "mountains", "#8a6a2f"),
    Activity("climbing", SPRING, "city", "#a83a52"),
    Activity("paddling", SUMMER, "coast", "#1f7a99"),
    Activity("skiing", WINTER, "mountains", "#4c5bb0"),
)
STYLES = (
    Style("ultralight", 1.3, "Pared down to save every gram"),
    Style("classic", 0.8, "Simple, comfortable and good value"),
    Style("rugged", 1.1, "Built for hard use in bad weather"),
)
PER_ACTIVITY = 4  # CATEGORIES holds so many for each activity, in the order of ACTIVITIES
CATEGORIES = (
    Category("tents", "Tent", 260, "M2 20L12 4l10 16zM9 20l3-7 3 7", COLOURS, "sleeping mats"),
    Category("sleeping bags", "Sleeping Bag", 150, "M7 8a5 5 0 0110 0l-2 13H9zM10 8h4", (), "sleeping mats"),
    Category("sleeping mats", "Sleeping Mat", 70, "M7 3h10v18H7zM7 8h10M7 12h10M7 16h10"),
    Category("lanterns", "Lantern", 35, "M9 7a3 4 0 016 0M7 7h10l-1 13H8zM12 11v5"),
    Category("stoves", "Stove", 65, "M5 9v3h14V9M12 12v3M6 21v-3q6-6 12 0v3zM12 3q4 6 0 6t0-6", (), "gas"),
    Category("gas", "Gas Canister", 7, "M5 20v-7q0-5 7-5t7 5v7zM10 8V5h4v3M5 15h14", lasts=45),
    Category("cookware", "Pot Set", 40, "M5 10h14v9H5zM2 12h3M19 12h3M6 7h12M12 5v2", (), "meals"),
    Category("meals", "Trail Meal", 9, "M3 12h18q-1 8-9 8t-9-8M9 4v5M15 4v5", lasts=30),
    Category("boots", "Hiking Boots", 140, "M5 4h7v8l9 4v4H5zM5 17h16", SHOES, "socks"),
    Category("socks", "Wool Socks", 18, "M10 3h7v11l-7 7-4-4 4-5zM10 7h7", SIZES, lasts=120),
    Category("backpacks", "Backpack", 120, "M6 21V10a6 5 0 0112 0v11zM9 14h6v4H9zM10 5V3h4v2", COLOURS),
    Category("jackets", "Rain Jacket", 170, "M9 4L3 8v9h4v4h10v-4h4V8l-6-4-3 3zM12 7v14", SIZES),
    Category("ropes", "Rope", 160, "M12 3a7 7 0 10.1 0M12 6a4 4 0 10.1 0M12 17v4h8", (), "carabiners"),
    Category("carabiners", "Carabiner", 14, "M8 9V7a5 4 0 0110 0l-2 11a4 3 0 01-8 0v-1l4-7"),
    Category("climbing shoes", "Climbing Shoes", 110, "M3 9l6 2 3-1 9 7-9 1-9-1zM11 14l3-2", SHOES, "chalk"),
    Category("chalk", "Chalk", 6, "M6 7h12l-1 13H7zM6 11h12M9 4h6", lasts=40),
    Category("kayaks", "Kayak", 620, "M1 12q11-8 22 0-11 8-22 0M9 12h6", COLOURS, "paddles"),
    Category("paddles", "Paddle", 95, "M8 16l8-8M2 19l3 3 4-5-2-2zM22 5l-3-3-4 5 2 2z"),
    Category("life vests", "Life Vest", 80, "M7 3h3l2 6 2-6h3l2 8v10H5V11zM5 15h14", SIZES, "dry bags"),
    Category("dry bags", "Dry Bag", 22, "M7 8h10v13H7zM5 8q7-9 14 0M7 11h10", COLOURS),
    Category("skis", "Touring Skis", 480, "M6 21L16 5q1-2 3-2M18 21L8 5Q7 3 5 3", (), "wax"),
    Category("wax", "Ski Wax", 12, "M3 11l5-4h13v6l-5 4H3zM3 11h13v6M16 11l5-4", lasts=60),
    Category("goggles", "Goggles", 85, "M3 8h18v8h-6l-3-3-3 3H3zM7 11h3", COLOURS, "gloves"),
    Category("gloves", "Gloves", 45, "M9 21v-4l-5-5 2-2 3 2V7a4 4 0 019 0v14zM9 18h9", SIZES),
)


def pictogram(outline: str, colour: str) -> str:
    """A picture as a data URI, which needs no network."""
    svg = (
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'>"
        f"<path d='{outline}' fill='none' stroke='{colour}' stroke-linejoin='round'/></svg>"
    )
    return "data:image/svg+xml," + quote(svg, safe="/:=")
