"""The words of brokers' statements. What they leave unexplained stops the run."""

import re

from ratiorl.io.tables.headings import keys_of

# The headings of each kind of column, the likeliest first.
HEADINGS = {
    "symbol": keys_of(
        "symbol symbols ticker tickers ticker_symbol stock_symbol trading_symbol symbol/cusip "
        "symbol/isin symbool/isin symbool symbole símbolo simbolo slice permno epic tic sym code "
        "asset instrument financial_instrument security stock isin cusip id name fund coin holding"
    ),
    "quantity": keys_of(
        "quantity qty shares share_count number_of_shares no_of_shares shares_held shares_owned "
        "owned_quantity quantity_held units units_held position stück stückzahl anzahl aantal "
        "antal quantité quantità cantidad quantidade"
    ),
    "price": keys_of(
        "last_price current_price market_price mark_price close_price closing_price share_price "
        "last close closing ltp price slotkoers kurs cours precio"
    ),
    "value": keys_of(
        "market_value mkt_val current_value position_value total_value value balance amount "
        "value_in_eur waarde_in_eur wert wert_in_eur valeur valor"
    ),
    "currency": keys_of(
        "currency ccy price_currency currency_primary währung valuta devise moneda"
    ),
    "account": keys_of(
        "account_number account_id client_account_id account account_name portfolio"
    ),
    "as_of": keys_of(
        "as_of as_of_date report_date snapshot_date position_date statement_date valuation_date"
    ),
    "date": keys_of("date datum fecha data timestamp datetime day"),
    "acquired": keys_of(
        "acquired date_acquired acquired_date acquisition_date purchase_date date_purchased "
        "buy_date trade_date lot_date open_date open_date_time opened open"
    ),
    "closed": keys_of("date_sold sold_date sale_date sell_date date_closed closed exit_date"),
    "paid": keys_of("purchase_price buy_price price_paid commission fee fees"),
    "strike": keys_of("strike strike_price"),
    "status": keys_of("status"),
    "lot": keys_of("lot lot_id lot_number lot_no tax_lot"),
    "side": keys_of("side direction long/short l/s position_type position"),
    "action": keys_of(
        "action activity activity_type transaction transaction_type trans_code buy/sell operation "
        "b/s trade_type order_type event"
    ),
}
# Other columns that name the security, by which a policy may know it.
NAMES = frozenset(
    HEADINGS["symbol"]
    + keys_of("description security_name security_description investment_name fund_name product")
)
# Only a list of trades or payments has these.
TRADE_HEADINGS = frozenset(
    keys_of(
        "proceeds settlement_date settle_date ex_date pay_date order_id trade_id execution_price "
        "t._price trade_price transaction_type transaction_date trans_code"
    )
)
PURCHASE_HEADING = re.compile(r"acqui|purchas|bought|buy|open|entry|invested|kauf|lot")
OPINION_HEADING = re.compile(r"rating|recommend|analyst|consensus|signal|advice|note|comment")

TRADE = re.compile(
    r"((you|market|limit|stop) )?(buy|bought|bot|purchase|sell|sold|sld|sale|kauf|verkauf|koop"
    r"|verkoop|achat|vente|compra|venta)( to (open|close|cover)| short| \d.*@.*)?"
    r"|transfer (in|out)|(you )?(bought|sold) .*",
    re.IGNORECASE,
)
PAYMENT = re.compile(
    r"((cash|qualified|reinvest) )?(dividends?|div|interest|distribution)( .*)?"
    r"|reinvest(ment| shares)?|(stock )?split",
    re.IGNORECASE,
)
DERIVATIVE = re.compile(
    r"((equity|stock|index|and|call|put) )*options?|call|put|futures?|warrants?|OPT|FUT",
    re.IGNORECASE,
)
DIVIDEND = re.compile(r"((cash|qualified) )?dividends?|reinvestment", re.IGNORECASE)
SIDES = {"short": "short", "s": "short", "long": "long", "l": "long"}
SHORT_TITLE = re.compile(r"(?!.*\blong\b).*\bshorts?\b(?!.*(term|dur|dated|bond))", re.IGNORECASE)
LONG_TITLE = re.compile(r"\blongs?\b", re.IGNORECASE)
ACCOUNT_TYPES = frozenset({"cash", "margin"})
STATUSES = frozenset({"open", "active", "held", "closed"})
LOT = re.compile(r"(tax |open )?lots?( ?#?\d+)?|detail", re.IGNORECASE)
SUMMARY = re.compile(r"summary|(sub)?total|all accounts|consolidated", re.IGNORECASE)
TOTAL = re.compile(
    r"(\S+ )?(sub-?)?totals?:?|(sub-?)?totals? (of|for|in) .*|subtotals? .*|summe|gesamt|totaal",
    re.IGNORECASE,
)
# A fund may have such a name, so it is a total only if it has no quantity or adds others up.
TOTAL_OR_FUND = re.compile(r"totals?\b.*", re.IGNORECASE)

_CASH_WORD = (
    r"cash|and|available|balances?|equivalents?|investments?|money|market|fund|ftx|sweep|core"
    r"|settled|free|uninvested|account|position|reserves?|total|in|(?-i:[A-Z]{3})"
)
# Fidelity marks its cash fund with two stars. CASH.TO and Cash Converters are not cash.
CASH = re.compile(
    rf"(?=.*\bcash\b)\W*(({_CASH_WORD})\b\W*)+|\w+\*\*|pending activity|barbestand|liquidités",
    re.IGNORECASE,
)
MENTIONS_CASH = re.compile(r"\bcash\b", re.IGNORECASE)
CASH_IN_WORDS = re.compile(r"\bcash( \w+)?[:=\s]+(\W|[A-Z]{3} )?\d", re.IGNORECASE)  # Cash: $5
DEPOSIT = re.compile(r"\b(cash|deposits?|sweep|bank|money market)\b", re.IGNORECASE)
# Labels of numbers that are not what an account holds.
NO_BALANCE = re.compile(
    r"gain|loss|change|return|cost|\binvested|yield|income|p&l|number|\bno\b|#|\bid\b|page|^account:?$",
    re.IGNORECASE,
)
# What may be spent or drawn includes what the broker would lend.
CREDIT = re.compile(r".*(buying power|available (to|for) \w+).*", re.IGNORECASE)
CURRENCIES = frozenset(
    "USD EUR GBP JPY CHF CAD AUD NZD SEK NOK DKK HKD SGD INR CNY KRW BRL MXN ZAR PLN".split()  # noqa: SIM905
)
TITLES = frozenset(
    "stocks equities equity bonds funds etfs options crypto futures other".split()  # noqa: SIM905
)
