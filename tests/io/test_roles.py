"""Members, flows and holdings are understood, or stop with roles that settle them."""

import re
from pathlib import Path

import pandas as pd
import pytest

import ratiorl as rr
from ratiorl.io.config import Config
from ratiorl.io.holdings.reader import read_holdings_with_notes
from ratiorl.io.plan_config import read_plan_settings
from ratiorl.market.members import as_members


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="table.csv"):
    Path(name).write_text(text, "utf-8")
    return name


def members(path, **options):
    """Those of the last date."""
    last = as_members(rr.read_members(path, **options)).iloc[-1]
    return " ".join(sorted(last.index[last]))


def flows(path, **options):
    return rr.read_flows(path, **options).tolist()


def holdings(path, **options):
    """The quantities, and the sum of the cash."""
    found = rr.read_holdings(path, **options)
    cash = found.index.str.contains("(cash", regex=False)
    return found[~cash].to_dict(), round(found[cash].sum(), 2)


POSITIONS = "Symbol,Description,Quantity,Price,Value\nA,Alpha,10,5.00,50.00\nB,Beta,2,20.00,40.00\n"
HELD = {"A": 10, "B": 2}

UNDERSTOOD = [
    (members, "A\t2011-04-18\t2023-05-31\nB\t2013-09-16\t\nC\t2016-12-19\t\n", "B C"),
    (members, "Symbol,Sector,Date added,CIK\nA,Rail,1988-04-18,11\nB,Rail,2009-11-23,22\n", "A B"),
    (members, "ticker,from,to,current\nA,2020-01-02,,1\nB,2020-01-02,2021-01-04,0\n", "A"),
    (members, "ticker,start,end,why\nA,2020-01-02,,\nB,2020-01-02,2021-01-04,Merged\n", "A"),
    (members, "permno,start,ending\n101,20200102,20991231\n102,20200102,20991230\n", ""),
    (members, "As of,2024-05-06\n\nWhen,Line,Name\n2024-01-31,A,a\n2024-02-29,A,a\n", "a"),
    (members, "date,A,B,Notes\n2024-01-31,Y,Y,first\n2024-02-29,N,Y,\n", "B"),
    (members, "date,ticker,weight\n2024-01-31,A,60%\n2024-01-31,B,0%\n", "A"),
    (members, "date,tickers\n2024-01-31,\"['A', 'B']\"\n2024-02-29,\"['A', 'C']\"\n", "A C"),
    (flows, "date,amount\n2020-03-16,4000\n2020-03-16,-700\n", [4000, -700]),
    (flows, ",0\n2020-03-16,4000\n", [4000]),
    (flows, "2020-03-16,4000\n2020-09-15,(700)\n", [4000, -700]),
    (flows, "Date,Deposits,Withdrawals\n2020-03-16,4000,\n2020-09-15,,2500\n", [4000, -2500]),
    (flows, "Date,Debit,Credit,Balance\n2020-03-16,,40,40\n2020-09-15,-25,,15\n", [40, -25]),
    (flows, 'Date,Withdrawal\n2020-03-16,"$4,000"\n2020-09-15,$25\nTotal,$4025\n', [-4000, -25]),
    (flows, "Type;Date;Value\nDeposit;2020-03-16;40,5\nWithdrawal;2020-09-15;25\n", [40.5, -25]),
    (flows, "Day,What,Sum\n2020-03-16,cash deposit,40\n2020-09-15,WITHDRAWAL,-25\n", [40, -25]),
    (flows, "Mine\n\ndate,amount,note\n2020-03-16,40,bonus\n2020-09-15,-25,roof\n", [40, -25]),
    (flows, "Year,Month,Amount\n2030,1,40\n2031,5,-25\n", [40, -25]),
    (
        flows,
        "Deposits\nDate,Amount\n2020-01-02,40\n\nWithdrawals\nDate,Amount\n2020-03-02,25\n",
        [40, -25],
    ),
    (holdings, POSITIONS + "\nCash balance\n500.00\n", (HELD, 500)),
    (holdings, POSITIONS + "\nCurrency,Balance\nUSD,500.25\n", (HELD, 500.25)),
    (holdings, POSITIONS + "Account,Cash balance\n1234,500\n1235,20\nTotal,520\n", (HELD, 520)),
    (holdings, POSITIONS + "\nCash\nDescription,Amount\nSettled cash,$500\n", (HELD, 500)),
    (
        holdings,
        "Account number,1234\nCash balance,$500.00\nDay change,$1.20\n\n" + POSITIONS,
        (HELD, 500),
    ),
    (holdings, "Cash,$500.00\nTotal value,$590.00\n\n" + POSITIONS + "Cash,,,,500\n", (HELD, 500)),
    (holdings, POSITIONS + '--,BANK DEPOSIT PROGRAM,"3,150",1.00,3150\n', (HELD, 3150)),
    (holdings, POSITIONS + "Futures Market Value,--,--,--,$0.00\nAll of it,,,,90\n", (HELD, 0)),
    (holdings, POSITIONS + "Subtotal,,,,90\nCash,,,,10\nAccount Total,,,,100\n", (HELD, 10)),
    (holdings, POSITIONS + "\nDate,What,Amount\n2024-01-02,Fee,5\n2024-02-02,Fee,5\n", (HELD, 0)),
    (
        holdings,
        "Symbol,Description,Quantity,Price,Opening,Ending,Cost\nA,Alpha,10,5,48,50,40\n"
        "CASH,825.40,1,790.10,825.40,N/A,\nSubTotal of Core,,,,,875.40,\n",
        ({"A": 10}, 825.4),
    ),
    (flows, "Date,Type,Amount\n2020-03-16,Deposit,-40\n2020-09-15,Withdrawal,25\n", [40, -25]),
    (flows, "Date,Amount\n03/16/2020,40\n09/15/2020 as of 09/13/2020,-25\n", [40, -25]),
    (
        flows,
        "Date,Note,Amount\n2020-03-16,sell the house,40\n2020-09-15,buy a car,-25\n",
        [40, -25],
    ),
    (holdings, "Symbol,Qty\nShort-term bonds\nA,10\nB,2\n", (HELD, 0)),
    (holdings, "Symbol,Qty\nShort positions\nB,-2\nOther things\nA,10\n", ({"A": 10, "B": -2}, 0)),
    (holdings, "Symbol,Qty,Local,Home\nA,10,5,4\nB,2,5,4\nCash,,50,50\n", (HELD, 50)),
    (holdings, "Symbol,Type,Qty\nA,Stock,10\nB,Stock,2\nA,Call Option,3\n", (HELD, 0)),
    (holdings, "Symbol,Qty,Strike\nA,10,\nB,2,0\nA,3,55\n", (HELD, 0)),
    (holdings, "Symbol,Qty,Term\nA,10,Long\nB,2,Short\n", (HELD, 0)),
]


@pytest.mark.parametrize(("read", "text", "expected"), UNDERSTOOD)
def test_plain_files_need_no_roles(read, text, expected):
    assert read(saved(text)) == expected


SPELLS = "A,1994-02-14,\nB,1997-05-19,2018-08-20\nC,2003-10-20,\n"
EITHER_WAY = [[40, 25], [40, -25], [-40, 25]]
SHORT = {"A": 10, "B": -2}
TYPED = "Date,Type,Amount\n2020-03-16,Deposit,40\n"

# What each remedy in the error gives, in the order in which they are offered.
UNCLEAR = [
    (members, "symbol,opt-in,opt-out\n" + SPELLS, ["A C", "C"]),
    (members, "symbol,start,dropped\n" + SPELLS, ["A C", "C"]),
    (members, "symbol,opt-in\nA,1994-02-14\nB,2003-10-20\n", ["A B", "B"]),
    (members, "date,ticker,action\n2020-01-02,A,add\n2021-01-04,B,drop\n", None),
    (members, "Kurz,Firma,start,end\nA,a,2020-01-02,\n", ["A", "a"]),
    (
        members,
        "ticker,index,start,end\nA,Big,2020-01-02,\nB,Big,2020-01-02,\nC,Mid,2020-01-02,\n",
        ["A B C", "A B"],
    ),
    (members, "date,ticker,in\n2024-01-31,A,1\n2024-01-31,B,0\n", ["A B", "A"]),
    (members, "date,A,B,C\n2024-01-31,1,1,in\n2024-02-29,0,1,in\n", ["B"]),
    (members, "ticker,from\nA,2020-01-31\nB,2020-01-31\nA,2020-02-28\n", ["A", "A B"]),
    (members, "Date,Ticker,How\n2020-01-02,A,Added\n2020-03-02,A,Removed\n", None),
    (
        members,
        "ticker,added,gone\n"
        + "".join(f"B{i},2010-01-04,201{i}\n" for i in range(1, 7))
        + "A,2010-01-04,\n",
        ["A B1 B2 B3 B4 B5 B6"],
    ),
    (flows, "Date,Amount (withdrawn)\n2020-03-16,40\n", [[40], [-40]]),
    (flows, "Date,Note,Amount\n2020-03-16,bonus,40\n2020-09-15,roof,25\n", EITHER_WAY),
    (flows, "Date,Amount\n2020-03-16,40\nEntnahmen\n2020-09-15,25\n", [[40, 25], [40, -25]]),
    (holdings, POSITIONS + "Cash: $500.00\n", [(HELD, 0)]),
    (holdings, "As of 2024-01-02; cash 500\n" + POSITIONS, [(HELD, 0)]),
    (holdings, POSITIONS + ",STABLE VALUE,500,1.00,500\n", [(HELD, 0), (HELD, 500)]),
    (holdings, "Symbol,Quantity,Cash\nA,10,500\nB,2,\n", [(HELD, 0)]),
    (flows, "Datum,Entnahme\n2020-03-16,40\n", [[40], [-40]]),
    (flows, "Date,Amount,Fee\n2020-03-16,40,2\n", [[40, 2], [40, -2], [40]]),
    (flows, TYPED + "2020-09-15,Dividend,3\n", [[40, 3], [40, -3], [40]]),
    (flows, TYPED + "2020-09-15,Buy,-30\n", [[40], [40, -30]]),
    (flows, TYPED + "2020-09-15,Deposit,-40\n", [[40, -40]]),
    (flows, TYPED + "2020-09-15,,25\n", [[40, 25], [40, -25], [40]]),
    (flows, TYPED + "2020-03-16,Deposit,40\n", [[40], [40, 40]]),
    (flows, TYPED + "soon,Deposit,25\n", [[40]]),
    (flows, "Date,Art,Amount\n2020-03-16,Ein,40\n2020-09-15,Aus,25\n", EITHER_WAY),
    (
        flows,
        "Date,Amount,State\n2020-03-16,40,Done\n2020-09-15,-25,Void\n",
        [[40, -25], [40], [-25]],
    ),
    (
        flows,
        TYPED + "2020-04-15,Withdrawal,5\n2020-09-15,Buy,-30\n",
        [[40, -5]],
    ),
    (flows, TYPED + "2020-04-15,Deposit,-40\n2020-09-15,Withdrawal,5\n", [[40, -40, -5]]),
    (
        flows,
        "Date,Description,Amount\n2020-03-16,Wire,40\n2020-03-17,Bought 5 KO,-30\n",
        [[40], [40, -30]],
    ),
    (
        flows,
        "Date,Memo,Amount\n2020-03-16,Wire,-40\n2020-03-17,Cash dividend,3\n",
        [[-40], [-40, 3]],
    ),
    (members, "tic,co_tic,from,to\nI3,A,2001-01-02,\nI3,B,2002-01-02,\n", ["A B", "I3"]),
    (holdings, "Symbol,Qty,Price,Value\nA,10,5,50\nB,2,20,(40)\n", [(SHORT, 0), (HELD, 0)]),
    (holdings, "Symbol,Qty\nLong positions\nA,10\nShort positions\nB,2\n", [(SHORT, 0), (HELD, 0)]),
    (holdings, "Shorts\nSymbol,Qty\nB,2\n\nLongs\nSymbol,Qty\nA,10\n", [(SHORT, 0), (HELD, 0)]),
    (holdings, "Symbol,Qty,Local,Home\nA,10,5,4\nB,2,5,4\nCash,,50,40\n", [(HELD, 50), (HELD, 40)]),
    (flows, "Booked,Valued,Amount\n2020-03-16,2020-03-17,40\n", [[40], [40]]),
    (holdings, POSITIONS + "Sweep account,,,,500\n", [(HELD, 0), (HELD, 500)]),
    (holdings, "Saldo,500.25\n\n" + POSITIONS, [(HELD, 0), (HELD, 500.25)]),
    (holdings, POSITIONS + "\nKonto,Saldo\nGiro,500\n", [(HELD, 0), (HELD, 500)]),
    (holdings, POSITIONS + "Total,,,,590.00\n", [(HELD, 0)]),
    (holdings, POSITIONS + "B,Beta,2,20.00,40.00\nTotal,,,,90\n", [({"A": 10, "B": 4}, 0)]),
    (holdings, "Total value,$590.00\n\n" + POSITIONS, [(HELD, 0)]),
    (holdings, "Symbol,Qty,Type\nA,10,Long\nB,2,Short\n", [(HELD, 0), ({"A": 10, "B": -2}, 0)]),
    (
        holdings,
        "Symbol,Qty,Side\nA,10,L\nB,2,Leer\n",
        [(HELD, 0), ({"A": 10, "B": -2}, 0), (HELD, 0)],
    ),
    (holdings, "Symbol,Qty,Status\nA,10,Open\nB,2,Gone\n", [(HELD, 0), ({"A": 10}, 0)]),
    (holdings, "Symbol,Quantity,Short quantity\nA,10,0\nB,2,7\n", [(HELD, 0)]),
    (holdings, POSITIONS + "A,Alpha,500,98,490\n", [(HELD, 0), ({"A": 510, "B": 2}, 0)]),
    (
        holdings,
        "Symbol,Qty,Value\nA,10,50\nCash,,7\n\nSymbol,Qty,Value,Gain\nB,2,40,1\nCash,,7,\n",
        [(HELD, 7), (HELD, 14)],
    ),
    (holdings, "Papier,Last,Quantity\nA,5,10\nB,20,2\n", [(HELD, 0)]),
    (flows, "Date,Value\n2020-03-16,40\n", [[40], [-40]]),
    (flows, "Date,Amount (EUR),Amount (USD)\n2020-03-16,-40,-44\n", [[-40]]),
    (
        flows,
        "Date,Action,Amount\n2020-03-16,Wire,40\n2020-03-17,Buy,-30\n2020-09-15,Wire,-5\n2020-09-16,Deposit,1\n",
        [[1], [40, -5, 1], [40, -30, -5, 1]],
    ),
    (holdings, "Papier,Bestand\nA,10\nB,2\n", [(HELD, 0)]),
    (holdings, "A,10\nB,2\n", [(HELD, 0)]),
    (
        holdings,
        "Cash Report,Header,Line,Total\nCash Report,Data,Starting Cash,90\n"
        "Cash Report,Data,Ending Cash,70\n"
        "Open Positions,Header,Symbol,Quantity\nOpen Positions,Data,A,10\n",
        [({"A": 10}, 0), ({"A": 10}, 90), ({"A": 10}, 70)],
    ),
]


@pytest.mark.parametrize(("read", "text", "expected"), UNCLEAR)
def test_an_unclear_file_is_shown_and_every_remedy_works(read, text, expected):
    with pytest.raises(rr.InputError, match=r"(?s)table.csv.*understood as.*role") as refusal:
        read(saved(text))
    remedies = re.findall(r'--roles "(.*)"', str(refusal.value))
    found = [read("table.csv", roles=remedy) for remedy in remedies]
    assert found == expected if expected else "list of changes" in str(refusal.value)


DEGIRO = (
    "Product,Symbol/ISIN,Amount,Closing,Local value,,Value in EUR\n"
    'CASH & CASH FUND & FTX CASH (EUR),,,,EUR,"120,50","120,50"\n'
    'ALPHA INC,US0000000001,10,"18,00",USD,"180,00","166,00"\n'
)


@pytest.mark.parametrize(
    ("read", "text", "choices", "expected"),
    [
        (holdings, DEGIRO, [0], ({"US0000000001": 10}, 120.5)),
        (holdings, "Papier;Bestand;Wert\nA;10;50\nB;2;40\nKonto;;25\n", [0, 1], (HELD, 25)),
        (
            members,
            "list,line,in_date,out_date\nX,A,20100104,\nX,B,20100104,20180626\n",
            [0, 0],
            "A",
        ),
        (flows, "Datum;Af Bij;Bedrag\n20200115;Af;30\n20200217;Bij;50\n", [2, 2], [-30, 50]),
    ],
)
def test_each_remedy_keeps_the_roles_that_were_given(read, text, choices, expected):
    path, roles = saved(text), None
    for choice in choices:
        with pytest.raises(rr.InputError) as refusal:
            read(path, roles=roles)
        roles = re.findall(r'--roles "(.*)"', str(refusal.value))[choice]
    assert read(path, roles=roles) == expected


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (flows, "Date,Amount ($k)\n2020-03-16,-4\n"),
        (flows, "Date,Amount (000s)\n2020-03-16,-4\n"),
        (holdings, "Symbol,Shares (thousands)\nA,1.5\n"),
    ],
)
def test_thousands_are_not_taken_for_units(read, text):
    with pytest.raises(rr.InputError, match="in thousands"):
        read(saved(text))


def test_cash_in_two_currencies_is_not_said_to_overlap():
    found = rr.read_holdings(saved("Symbol,Qty,Currency\nUSD,50,USD\nEUR,10,EUR\n"))
    assert found.to_dict() == {"USD (cash USD)": 50, "EUR (cash EUR)": 10}


def test_a_list_of_changes_is_refused_as_such():
    with pytest.raises(rr.InputError, match=r"lacks the first members.*asset, start, end"):
        rr.read_members(saved('date,add,remove\n2021-03-22,"A,B","C,D"\n2021-09-20,E,A\n'))


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ("Jioned=start", "no heading or row is Jioned"),
        ("start=Joined", "heading or label first"),
        ("start=start,start=date", "two roles.*members:start"),
        ("Joined", "pairs such as"),
    ],
)
def test_a_misspelt_role_is_refused(roles, message):
    with pytest.raises(rr.InputError, match=message):
        rr.read_members(saved("asset,start,end\n" + SPELLS), roles=roles)


@pytest.mark.parametrize(
    ("end", "start", "gap"),
    [
        ("2020-06-30", "2020-07-01", 0),
        ("2020-07-31", "2020-08-03", 0),
        ("2020-06-30", "2020-07-02", 2),
    ],
)
def test_spells_that_resume_on_the_next_weekday_are_one(end, start, gap):
    held = as_members([("A", "2020-01-02", end), ("A", start, None), ("B", "2020-01-02", None)])
    daily = held.reindex(pd.date_range("2020-06-01", "2020-09-01"), method="ffill")
    assert (~daily.A).sum() == gap


def test_a_spell_through_a_date_includes_it():
    spells = rr.read_members(saved("ticker,from,thru\nA,2020-01-02,2020-06-30\n"))
    assert spells.end[0] == pd.Timestamp("2020-07-01")


def test_each_file_says_what_it_gave(caplog):
    rr.read_members(saved("asset,start,end\n" + SPELLS))
    rr.read_flows(saved(TYPED + "2020-09-15,Withdrawal,2500\n2021-04-20,Withdrawal,700\n"))
    rr.read_holdings(saved(POSITIONS + "Cash,,,,310\n"))
    for line in ("2 members on the last date", "40 in and 3,200 out", "2 holdings and 310.00"):
        assert f"table.csv gave {line}" in caplog.text


def test_read_table_never_pays_a_withdrawal_in():
    assert rr.read_table(saved(TYPED + "2020-09-15,Withdrawal,25\n")).amount.tolist() == [40, -25]
    path = saved("Date,Art,Betrag\n2020-03-16,Ein,40\n2020-09-15,Aus,25\n")
    with pytest.raises(rr.InputError, match=r'column Art.*read_flows.*"Betrag=data"'):
        rr.read_table(path)
    assert rr.read_table(path, roles="Betrag=data").iloc[:, 0].tolist() == [40, 25]


def test_flows_in_two_currencies_are_not_added():
    with pytest.raises(rr.InputError, match="EUR, USD"):
        rr.read_flows(saved("date,amount,currency\n2020-03-16,40,USD\n2020-09-15,25,EUR\n"))


def test_given_cash_settles_unknown_money_but_not_a_missing_quantity():
    def read(text):
        layout = [None] * 4
        return read_holdings_with_notes(saved(text), *layout, assets=["C"], cash_given=True)[0]

    assert read(POSITIONS + "Sweep account,,,,500\nTotal,,,,590\n").to_dict() == HELD
    for rest in ("C,Gamma,,,500\n", "\nFonds,Anteile\nC,7\n"):
        with pytest.raises(rr.InputError, match="C has no quantity"):
            read(POSITIONS + rest)


def test_cash_on_another_sheet_is_not_passed_over():
    with pd.ExcelWriter("h.xlsx") as book:
        pd.DataFrame({"Symbol": ["A"], "Qty": [1]}).to_excel(book, sheet_name="Stocks", index=False)
        pd.DataFrame({"Currency": ["USD"], "Sum": [9]}).to_excel(book, sheet_name="Cash")
    with pytest.raises(rr.InputError, match=r'sheet Cash.*roles="\*=ignore"'):
        rr.read_holdings("h.xlsx")
    assert holdings("h.xlsx", roles="*=ignore") == ({"A": 1}, 0)


def test_one_option_serves_every_file_of_a_run():
    rr.sample_prices().loc["2020":, ["KO", "PG", "GE"]].to_csv("prices.csv")
    saved(
        "symbol,opt-in,opt-out\nKO,1994-02-14,\nPG,2003-10-20,\nGE,1997-05-19,2018-08-20\n", "m.csv"
    )
    saved("Date,Art,Amount\n2021-03-16,Ein,4000\n2021-04-15,Ein,9\n2021-09-15,Aus,2500\n", "f.csv")
    roles = ("opt-in=start,opt-out=end", "Ein=in,Aus=out,flows:line 3=ignore")
    config = Config(prices="prices.csv", members="m.csv", flows="f.csv", roles=roles)
    inputs = config.load()
    assert inputs.market.members.iloc[-1].to_dict() == {"GE": False, "KO": True, "PG": True}
    assert config.options(inputs)["flows"].tolist() == [4000, -2500]
    assert read_plan_settings(None, {"flows": "f.csv", "roles": roles})[1]["flows"].sum() == 1500


@pytest.mark.parametrize("again", ["start2,end2", "Start 2,End 2", "rejoined,left again"])
def test_a_second_spell_on_the_same_row_is_not_dropped(again):
    rows = "A,2001-01-02,2002-01-02,2003-01-02,\nB,2001-01-02,,,\n"
    path = saved(f"ticker,start,end,{again}\n{rows}")
    with pytest.raises(rr.InputError, match="a row of its own"):
        rr.read_members(path)
    assert members(path, roles={again.split(",")[0]: "ignore"}) == "B"
