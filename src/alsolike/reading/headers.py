"""The usual names of columns, best first. Case, accents, spaces and punctuation do not matter."""

import re
import unicodedata
from collections.abc import Mapping

Names = Mapping[str, tuple[str, ...]]


def key(name: str) -> str:
    """A header or event name, reduced to its letters and digits."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", name.casefold()))


def keys(names: str) -> tuple[str, ...]:
    return tuple(map(key, names.split(",")))


def _ids(nouns: str, bare: bool = True) -> str:
    """Each noun as the name of an id column: "order id", "order no", "id order", then "order" alone."""
    forms = ("{}id", "{}number", "{}no", "{}nr", "{}num", "{}code", "{}key", "{}ref", "{}reference", "id{}")
    foreign = ("{}nummer", "n{}", "nde{}", "numero{}", "numerode{}", "code{}", "codigo{}", "codice{}")
    named = (form.format(noun) for noun in nouns.split(",") for form in (*forms, "{}uuid", *foreign))
    return ",".join(named) + (f",{nouns}" if bare else "")


_PEOPLE = (
    "customer,client,member,buyer,shopper,reviewer,visitor,account,person,kunde,kunden,cliente,klant,"
    "household"
)
_EMAIL = (
    "email,customer email,user email,email address,buyer email,billing email,email billing,reviewer email"
)
_USER = (
    f"user,{_ids('user')},{_ids(_PEOPLE, False)},uid,customer user,kd nr,{_EMAIL},{_PEOPLE},rater,username,"
    "buyer username,usuario,utilisateur,utente,benutzer"
)
_SKU = "sku,product sku,item sku,variant sku,lineitem sku,sku id,sku code,seller sku,stock code,asin,isbn"
_GOODS = (
    "article,artikel,articulo,articolo,produkt,produit,producto,prodotto,produto,"
    "movie,film,book,song,track,video,game,course"
)
_ITEM = (
    f"item,{_ids('product,item', False)},{_SKU},{_ids(f'{_GOODS},variant,variation,content,listing', False)},"
    f"product handle,iid,art nr,part number,ean,upc,gtin,barcode,product,{_GOODS}"
)
_TITLE = (
    "title,product title,product name,item name,item title,lineitem name,article name,movie title,book title,"
    "artikelname,produktname,bezeichnung,artikelbezeichnung,titel,titre,titulo,nom du produit,designation"
)
_CATEGORY = (
    "category,product category,item category,category name,category code,"
    "product type,kategorie,categorie,categoria"
)
_BRAND = (
    "brand,item brand,product brand,brand name,brands,vendor,product vendor,manufacturer,marke,marque,marca"
)
_PRICE = (
    "price,unit price,item price,product price,lineitem price,price each,"
    "preis,einzelpreis,verkaufspreis,prix,precio,prezzo,preco,prijs"
)

EVENTS: Names = {
    "user": keys(_USER),
    "item": keys(_ITEM),
    "timestamp": keys(
        "timestamp,event timestamp,event time,datetime,order datetime,order date,invoice date,purchase date,"
        "transaction date,sale date,event date,review date,rating date,date,created at,occurred at,"
        "ordered at,purchased at,rated at,placed at,date created,created,order created,created date,sold at,"
        "paid at,order time,order timestamp,unix review time,review time,ts,time,when,day,datum,"
        "bestelldatum,rechnungsdatum,zeitstempel,fecha,date de commande"
    ),
    "position": keys("position,sequence,sequence number,seq,step,timeframe"),
    "rating": keys(
        "rating,stars,star rating,review rating,review score,user rating,book rating,score,overall,"
        "liked,bewertung,sterne,valoracion,calificacion,valutazione,beoordeling"
    ),
    "event": keys(
        "event,event type,event name,action,interaction,interaction type,behavior,behaviour,activity"
    ),
    "order": keys(
        f"order,{_ids('order,invoice,transaction,receipt,bill,basket,purchase,bestell,rechnungs')},"
        f"{_ids('commande,pedido,ordine')},order name,amazon order id,bestellung"
    ),
    "session": keys(f"session,{_ids('session,visit')},user session,user pseudo id,anonymous id,cookie id"),
    "quantity": keys(
        "quantity,qty,item quantity,product quantity,lineitem quantity,quantity ordered,order quantity,"
        "quantity purchased,qty ordered,net quantity,units,units sold,menge,anzahl,quantite,cantidad,aantal,"
        "qte,quantita,quantidade"
    ),
    "price": keys(f"{_PRICE},item cost,sold for,prix unitaire,prix unitaire ht,precio unitario"),
    "value": keys("value,event value,watch time,watch seconds,seconds watched,dwell time,play count,plays"),
    "event_id": keys("event id,event uuid"),
    "title": keys(f"{_TITLE},product description,item description,description,product,item"),
    "category": keys(_CATEGORY),
    "brand": keys(_BRAND),
    "total": keys(
        "line total,line amount,item total,row total,sales,net sales,gross sales,sales amount,net amount,"
        "sales value,item revenue,revenue,amount"
    ),
    "time_of_day": keys("time,order time,event time,time of day,uhrzeit"),
    "status": keys("order status,status,order state,bestellstatus,statut,estado,stato"),
    "payment_status": keys("financial status,payment status,zahlungsstatus"),
    "line_status": keys("item status,line status,line item status"),
    "cancelled": keys(
        "cancelled at,canceled at,cancelled,canceled,is cancelled,is canceled,storniert,"
        "qty canceled,qty cancelled,quantity cancelled,cancelled quantity"
    ),
    "returned": keys(
        "returned at,return date,refunded at,refund date,returned,is returned,refunded,is refunded,"
        "qty refunded,qty returned,quantity refunded,quantity returned,refunded quantity,returned quantity"
    ),
}
VAGUE_EVENT = keys("type,kind,transaction type,order type")  # an event column only if it holds event names

ITEMS: Names = {
    "item": keys(f"item,{_SKU},{_ids('variant,variation', False)},{_ITEM},id,code,handle"),
    "title": keys(f"{_TITLE},name,product,item,{_GOODS},nom,nombre"),
    "description": keys(
        "description,product description,item description,long description,body html,body,short description,"
        "summary,overview,beschreibung,descripcion"
    ),
    "category": keys(f"{_CATEGORY},categories,product group,department,type,google product category"),
    "brand": keys(_BRAND),
    "tags": keys("tags,tag,genres,genre,keywords,labels,product tags"),
    "price": keys(f"{_PRICE},regular price,retail price,list price,selling price,sale price"),
    "cost": keys("cost,unit cost,cost price,cost per item,cogs,cost of goods sold,purchase price"),
    "stock": keys(
        "stock,stock quantity,stock qty,stock level,inventory,inventory quantity,quantity available,on hand,"
        "quantity in stock,units in stock,quantity,qty,in stock,stock status,availability,available,bestand,"
        "current stock,stock on hand,quantity on hand,qty on hand,available quantity,inventory level,"
        "is in stock,lagerbestand,existencias,giacenza,estoque,voorraad"
    ),
    "group": keys(
        "group,group id,item group id,product group id,parent id,parent sku,parent,style id,handle"
    ),
    "image": keys("image,image url,image link,image src,images,picture,photo,thumbnail,img"),
    "url": keys("url,link,product url,product link,permalink"),
    "published": keys("published,is published,active,is active,enabled,visible,listed,status,aktiv,actif"),
    "fee": keys("fee,is fee"),
}
AVAILABILITY = keys("in stock,is in stock,stock status,availability")  # may say no, whatever the count says
WITHDRAWN = keys("discontinued,is discontinued,archived,is archived,deleted,is deleted,hidden,disabled")
LOCATION = keys("location,location name,location id,warehouse,warehouse id,store,store id")
PROFILES: Names = {"user": keys(f"{_USER},id")}
USERS: Names = {role: EVENTS[role] for role in ("order", "session")} | dict(PROFILES)
PAIRS: Names = {role: EVENTS[role] for role in ("user", "item", "timestamp", "time_of_day")}

KNOWN = frozenset(name for names in (EVENTS, ITEMS, PROFILES) for role in names.values() for name in role)

_CONTACT = (
    r"e?mail(address)?$|email|phone(number|no)?$|telefon|^(tel|fax|ip|ssn|iban|dob)$|address|adresse|street|strasse|"
    r"zip(code)?$|post(al)?code|^plz$|(first|last|full|middle|given|family|sur|nick|user|vor|nach)name|contact|"
    r"^(billing|shipto|billto|recipient)|(customer|client|buyer|reviewer|shipping|kunden)name|password|"
    r"^(internal|private|admin|order|customer|staff|purchase)?(notes?|comments?|remarks?|memo)$"
)
_PERSON = (
    r"name|^nom|^prenom|apellido|note|notiz|comment|remark|message|mobile?$|phone|^cell|birth(day|date)|dateofbirth|"
    r"^(first|last|handy|line\d)$|^addr|naam|nome$|ansprech|anschrift|direccion|indirizzo|geburts(tag|datum)|"
    r"naissance|nacimiento|company|^shipping|^(lat|lon|lng|latitude|longitude|bio)$|card(number|no)"
)


def is_personal(header: str, about_people: bool) -> bool:
    """Whether a column holds names, addresses, phones or notes. "Name" is one only in a table of people."""
    return bool(re.search(f"{_CONTACT}|{_PERSON}" if about_people else _CONTACT, key(header)))
