"""Order lines that are not products."""

import polars as pl

# A title is a fee only if it says nothing else: "Next day carriage" is one, "Carriage clock" is not.
CHARGES = (
    "postage|shipping|delivery|carriage|freight|handling|p p|fees?|charges?|surcharges?|commissions?|"
    "discounts?|coupons?|vouchers?|rebate|refund|adjust|adjustments?|rounding|deposit|tip|gratuity|donation|"
    "tax|vat|duties|manual|samples|store credit|custom amount|"
    "versand|versandkosten|porto|rabatt|gutschein|geschenkgutschein|pfand|livraison|frais|remise|"
    "envío|envio|descuento|spedizione|sconto|verzendkosten|korting|cadeaubon"
)
QUALIFIERS = (
    r"and|of|for|de|di|to|\d+|standard|express|expedited|priority|economy|next|same|day|overnight|free|flat|"
    "rate|extra|additional|local|domestic|international|uk|us|eu|dhl|ups|usps|fedex|dpd|tracked|ground|"
    "packing|packaging|bank|card|credit|payment|service|processing|transaction|restocking|return|order|"
    "sales|customs|import|bad|debt|price|promo|code|costs?|protection|insurance|upgrade|port|gastos|spese|"
    "usd|eur|gbp|off"
)
AMOUNT = r"( (\d+|usd|eur|gbp|cad|aud|digital|physical|email))*"
PATTERNS = (
    f"^(({CHARGES}|{QUALIFIERS}) )*({CHARGES})( ({CHARGES}|{QUALIFIERS}))*$",
    r"^(\w+ ){1,2}(fees?|postage|surcharge|commission)$",
    r"(^| )(shipping|package) (protection|insurance)( |$)",
    rf"(^| )(e?gift ?(card|voucher|certificate)s?|carte cadeau|geschenkkarte|tarjeta (de )?regalo){AMOUNT}$",
)


def is_fee(table: pl.DataFrame) -> pl.Expr:
    """Whether a catalogue row is postage, a fee, a discount or a gift card. A `fee` column overrules."""
    words = pl.coalesce("title", "item").str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
    named = words.str.contains("|".join(PATTERNS))
    return pl.coalesce("fee", named) if "fee" in table else named
