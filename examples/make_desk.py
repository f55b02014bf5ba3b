"""Writes made-up-desk.csv: the tickets of Quillwick Home, a shop that does not exist.

usage: python examples/make_desk.py
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby, product
from pathlib import Path
from random import Random
from typing import NamedTuple

CSV = Path(__file__).with_name("made-up-desk.csv")
MOST_TICKETS, REGULARS_TICKETS = 1000, 50
ONLY_THE_REGULAR = "As ever, this is noted on trade account {account}, which you can see at {page}."
FACTS = {
    "hours": "Monday to Friday from 9 a.m. to 6 p.m., and Saturday from 10 a.m. to 4 p.m.",
    "returns": "https://help.example.com/returns",
    "period": "5 to 7 working days",
}

# "C:" is the customer and "A:" the agent. One speaker's neighbouring lines are wordings of one
# step. A request has an opening and its answer, then follow-ups, of which a ticket takes one at
# most.
ABOUT_AN_ORDER = {
    "late order": """
C: My order still hasn't arrived.
C: Where is my {item}? It should have been here days ago.
C: I've been waiting over a week for a parcel and heard nothing.
C: Any news on my delivery? The tracking hasn't moved since it was sent.
C: Stayed in all day yesterday and nobody came. When will I get my {item}?
C: Could you chase a late order for me, please?
A: I'm sorry for the wait. Order {order} is with the courier and is now due on {date}. You can \
follow it at {tracking}
A: Sorry about the delay. Order {order} was held up at the depot, and should reach you on {date}. \
Here is the tracking: {tracking}
A: I've chased the courier about order {order}, and I'm sorry that you had to ask. This is what \
happens next:

1. The parcel leaves their depot tonight.
2. They send you a two-hour slot on the morning of {date}.
3. If you're out, they try again on the next working day.

You can follow it at {tracking}
C: And if it doesn't turn up then?
C: What happens if that day passes as well?
C: I've been given a date before. What if it's lost?
A: If it isn't with you by {date}, reply here and we'll send another or refund you in full.
A: Then we treat it as lost. Just reply here, and you can choose a replacement or a full refund.
C: I won't be home that day.
C: I'm at work then, can they leave it with a neighbour?
C: Can I pick a different day?
A: You can change the delivery yourself:

1. Open {tracking}
2. Choose "Manage delivery".
3. Pick another day, a neighbour or a safe place.

The courier takes changes until midnight on the day before.
A: That's no problem. Choose "Manage delivery" at {tracking} to pick another day or a neighbour.
""",
    "refund": """
C: I sent my {item} back two weeks ago and haven't had my money.
C: When will I get my refund?
C: You've had my return for ages. Where's the {amount} you owe me?
C: Just checking whether my refund has gone through, I can't see it at the bank.
C: Still waiting to be paid back for something I returned.
A: We have your return, and I've refunded {amount} for order {order}. It takes {period} to reach \
your card.
A: Sorry to keep you waiting. Your refund of {amount} for order {order} went out today. Please \
allow {period}.
A: Your return has been checked in, and I've released {amount} for order {order}.

Banks take {period} to show a refund, and some list it under the day of the purchase. If you \
can't see it after that, reply here and I'll trace the payment.
C: That card has expired since.
C: I've got a new card now, does that matter?
C: Can it go to a different card?
A: We can only refund the card that you paid with, but your bank will pass the money on to your \
new one.
A: It has to go back to the original card. If that has been replaced, your bank moves it across \
for you.
C: Does that include the postage?
C: Do I get the delivery charge back too?
A: Yes, the {amount} includes the standard delivery charge.
A: Yes. Standard delivery is always refunded with the order.
""",
    "return": """
C: I'd like to return the {item} I bought.
C: How do I send something back? It's not what I pictured.
C: The {item} doesn't suit the room. Can you take it back?
C: Changed my mind about a purchase, it's still in the box.
C: Could I have a returns label please?
A: Of course. I've opened return {reference} for order {order}.

1. Pack the item, in its own box if you still have it.
2. Print the label at {label}
3. Hand the parcel in at any post office, and keep the receipt.

We refund within {period} of getting it. There is more at {returns}
A: That's fine, you have 30 days to change your mind. To return order {order}:

1. Download your label from {label}
2. Write {reference} on the box.
3. Drop it at a post office.

Your refund follows within {period}. Our full policy is at {returns}
C: I don't have a printer.
C: Is there a way to do it without printing anything?
A: No printer needed. Show the code on the label page at the counter, and they'll print it for you.
A: Just open {label} on your phone at the post office, and they will print the label.
C: Do I have to pay for postage?
C: How much does it cost to send back?
A: Returns are free within 30 days of delivery. See {returns}
A: Nothing at all, the label is prepaid.
""",
    "wrong item": """
C: I ordered the {item} and got the {other} instead.
C: You've sent me the wrong thing.
C: Opened my parcel and this isn't what I ordered at all.
C: I think I have somebody else's {other}. Mine should be the {item}.
C: There's been a mix-up with my delivery, wrong product in the box.
A: I'm sorry about the mix-up. The right {item} for order {order} leaves us today, and should \
arrive on {date}.
A: That's our mistake, sorry. I've sent the {item} from order {order} again, free of charge. It's \
due on {date}.
C: What do I do with the one I got?
C: Do you want the wrong one back?
C: Should I post this one to you?
A: Please send it back when you can:

1. Put it in the box that it came in.
2. Stick on the prepaid label from {label}
3. Leave it at any post office within 30 days.

We won't hold up your replacement while we wait for it.
A: We'd like it back, please. There's a prepaid label at {label} and no hurry.
C: Can I track the new one?
C: Is there tracking for the replacement?
A: Yes, you can follow it from this evening at {tracking}
A: Here it is: {tracking}
It starts to update once the courier has collected.
""",
    "change of address": """
C: I need to change the delivery address.
C: Just noticed my order is going to my old flat!
C: We're moving house. Can you send the {item} somewhere else?
C: I typed the wrong address at checkout.
C: Is it too late to have my parcel redirected?
A: Order {order} hasn't left us yet, so I can change that. What is the new address?
A: You've caught it in time. Where should order {order} go instead?
C: {street}
C: It's {street}, thanks.
C: Please send it to {street}.
C: The right address is {street}
A: Done. Order {order} will now go to {street}, and should arrive on {date}.
A: I've changed the address on order {order} to {street}.
A: Order {order} is now going to {street}. To save that for next time:

1. Sign in and open "My account".
2. Choose "Addresses".
3. Add the new one, and tick "Use as default".
""",
    "cancel": """
C: Please cancel my order.
C: I ordered the {item} by mistake, can you stop it?
C: I don't need the {item} any more. Hope it hasn't shipped.
C: Clicked twice and now I have two orders. I want to cancel one.
C: Found it cheaper elsewhere so I'd like to call off my order.
A: I've cancelled order {order}. The {amount} will be back on your card within {period}.
A: That's done: order {order} is cancelled, and I've refunded {amount}. Please allow {period}.
A: I stopped order {order} before it was packed, so nothing will be sent.

The {amount} goes back to the card that you paid with, within {period}. If your bank still shows \
the payment as pending, it may simply disappear instead.
C: Will I get that in writing?
C: Can you email me a confirmation?
A: Yes, a confirmation is on its way to the email address on your account.
A: I've just sent one. If you can't see it, have a look in your spam folder.
C: Is there a fee for cancelling?
C: Do I get the whole amount back?
A: Cancelling is free, so you get the full {amount} back.
A: You get every penny back. We never charge for a cancellation.
""",
    "invoice": """
C: Could you send me an invoice?
C: I need a VAT receipt for my expenses.
C: Where do I find the bill for the {item} I bought?
C: My accountant wants proof of purchase for the {amount} I paid you.
C: No receipt came with my parcel, can I get a copy?
A: Here is the invoice for order {order}, for {amount} including VAT: {invoice}
A: Certainly. You can download the VAT invoice for order {order} at {invoice}
A: I've made out the invoice for order {order}:
{invoice}

It shows the total of {amount}, with the VAT on a line of its own. The link lasts for 30 days, so \
do save a copy for your records.
C: It needs to have my company's name on it.
C: Can it be made out to my business instead?
A: You can change that yourself:

1. Sign in and open "My orders".
2. Choose order {order}, then "Billing details".
3. Enter the company's name and VAT number, and save.

The invoice at the same link updates within a few minutes.
A: Yes. Add the company under "Billing details" in "My orders", then download the invoice again.
C: Can I get older ones too?
C: What about invoices for my earlier orders?
A: They're all under "My orders" when you sign in. We keep them for six years.
A: Sign in and open "My orders". Each order from the last six years has its invoice beside it.
""",
    "damaged parcel": """
C: My {item} arrived damaged.
C: The box was crushed and what's inside is ruined.
C: Parcel was left out in the rain and it's soaked through.
C: Really disappointed, just unpacked the {item} and it's in a terrible state.
C: Looks like the courier dropped my order, it's broken.
A: I'm so sorry that order {order} arrived like that. Would you like a replacement or a refund?
A: Sorry, that should never happen. I can replace order {order} or refund it. Which would you \
prefer?
C: A replacement please.
C: I'd like a new one.
C: Send another, it's meant to be a present.
A: A new {item} is on its way, and is due on {date}. There's no need to return the damaged one.
A: I've sent a replacement, which you can follow at {tracking}
Please recycle the damaged one.
A: Your replacement is booked for {date}, and I've asked the warehouse to pack it with extra care.

If you have a moment, it helps our claim with the courier if you:

1. Take a photo of the box and one of the damage.
2. Attach both to a reply here.
C: Refund please.
C: Just my money back, thanks.
C: I'd rather have the refund.
A: I've refunded {amount}, which takes {period}. There's no need to return the damaged one.
A: Of course. {amount} will be back on your card within {period}, and you needn't send anything \
back.
""",
}
ABOUT_THE_SHOP = {
    "password reset": """
C: I've forgotten my password.
C: Can't log in, it keeps saying my details are wrong.
C: I'm locked out of my account. The email is {email}
C: The password reset email never comes.
C: How do I get back into my account? Tried three times now.
A: Let's get you back in.

1. Open {reset}
2. Choose a new password of at least 12 characters.
3. Sign in again with your email address.

The link works once, and lasts for an hour. We will never ask you for your password.
A: Here is a link to set a new password: {reset}
It lasts for an hour.
C: It says the link has expired.
C: That link doesn't work for me.
C: Only just saw this and it's timed out.
A: Sorry about that. Here's a fresh one: {second_reset}
A: Please try {second_reset} instead, in a private window if you can.
C: Will I lose what's in my basket?
C: Are my saved orders still going to be there?
A: Nothing is lost. Your basket, orders and addresses all stay as they were.
A: Everything stays in your account. Only the password changes.
""",
    "opening hours": """
C: What are your opening hours?
C: Are you open on Saturday?
C: What time do you close today?
C: When can I reach someone at the help desk?
C: Is anybody there at weekends?
A: We're here {hours}
A: Our desk is open {hours} We're closed on Sundays.
C: What about bank holidays?
C: And on public holidays?
A: We're closed on bank holidays, and answer messages on the next working day.
A: The desk is shut on bank holidays, but the website takes orders as usual.
C: Do you have a shop I can visit?
C: Can I come and collect in person?
A: We're online only, I'm afraid, so everything comes by courier.
A: Sorry, Quillwick Home has no shop or collection point. We only deliver.
""",
    "discount code": """
C: My discount code isn't working.
C: Checkout says my voucher is invalid.
C: I signed up for the newsletter but never got the 10% off.
C: Trying to buy the {item} and the promo code gets rejected.
C: Why won't your site accept my coupon?
A: Sorry about that. I've made you a new code, {voucher}, for 10% off. It's valid until {date}.
A: Please try {voucher} instead, which takes 10% off until {date}.

1. Put your items in the basket.
2. Choose "Add a code", under the total.
3. Type the code with no spaces, and press "Apply" before you pay.
C: Does it work on sale items?
C: Can I use that on something that's already reduced?
A: Codes work on full-price items only, I'm afraid.
A: Sorry, no. Sale items and gift cards are left out of all our codes.
C: Can I use two codes together?
C: I have another voucher too, do they stack?
A: It's one code to an order, but you can keep the other for next time.
A: Only one at a time, sorry. I'd use whichever saves you more.
""",
    "stock": """
C: When will the {item} be back in stock?
C: The {item} shows as sold out. Are you getting more?
C: Do you have the {item} available anywhere?
C: Been trying to buy the {item} for weeks, has it been discontinued?
C: Any chance of a restock on the {item}?
A: The {item} is sold out just now, but we expect more on {date}.
A: More are on the way. The {item} should be back on the site on {date}.
C: Can you tell me when it's in?
C: Is there a waiting list?
C: Could you put one aside for me?
A: We can't reserve stock, but we can alert you:

1. Open the page for the {item}.
2. Choose "Email me when it's back".
3. Enter your email address.

You'll hear from us as soon as the delivery has been unpacked.
A: Choose "Email me when it's back" on its page, and you'll be among the first to know.
C: Will it be the same price?
C: Is the price going up?
A: It will come back at the same price as before.
A: We have no plans to change the price.
""",
}
ASKING = """
C: It's {order}.
C: {order}
C: Order number {order}
C: I think it's #{order}
C: Found it, {order}.
A: I can help with that. What is your order number?
A: Could you send me the order number, please? It's at the top of your confirmation email.
A: Let me take a look. Which order number is it?
"""
CORRECTING = """
C: Sorry, my mistake. It's {order}.
C: Oops, I misread it. Try {order}
C: Not {wrong}, I meant {order}.
A: I can't find order {wrong}. Could you check the number?
A: Nothing comes up for {wrong}, I'm afraid. Would you have another look at your confirmation email?
"""
CLOSING = """
C: Thanks!
C: Great, thank you.
C: OK, that's all I needed.
C: Perfect, cheers
C: Thanks for the quick answer.
C: Alright. Bye for now.
C: That helps, much appreciated.
A: You're welcome{dear}. Have a lovely day!
A: Glad I could help{dear}. Just reply here if you need anything else.
A: My pleasure{dear}. Thanks for shopping with Quillwick Home.
"""
HELLOS = ["", "", "", "Hi, ", "Hello. ", "Hi there! ", "Good morning. "]
SIGNED = ["{} Thanks, {{first}}", "{}\n\n{{first}} {{last}}", "This is {{first}} {{last}}. {}"]
QUOTED = ["{} Order {{order}}.", "{} The order number is {{order}}.", "Order #{{order}}: {}"]
GREETINGS = ["Hi{name}. ", "Hello{name}, thanks for writing. ", ""]
ONE_OFFS = """\
Apologies if I'm slow today, our system is having a moment.
I've left a note for my colleagues so that you won't have to explain again.
You're my last ticket before lunch, and a nice easy one.
It has been a busy week here, so thank you for bearing with us.
I'll mention this at our team meeting tomorrow.
I hope it's drier where you are than it is here.
Do shout if any of that was unclear.
I'm new on the desk, so I had my supervisor check this too.
We're redoing our help pages, and I'll suggest that they cover this.
Thank you for being so patient about it.
I checked twice, just to be safe.
You may get a short survey from us, which you're free to ignore.
Our autumn catalogue is nearly ready, if you like that sort of thing.
Excuse any typos, my keyboard met a cup of tea this morning.
You're the third person to ask me today, as it happens.
I'll keep this ticket open for a few days in case anything changes.
The fire alarm went off here, or I'd have answered sooner.
I wish every message were as clear as yours.
I'm away next week, but anyone on the team can pick this up.
Enjoy the rest of your afternoon.""".splitlines()
ITEMS = [
    *("table lamp", "wool blanket", "teapot", "wall clock", "linen duvet cover", "cast iron pan"),
    *("bath mat", "oak shelf", "glass vase", "picture frame", "laundry basket", "coffee grinder"),
]
NAMES = """
Aaliyah Abdullah Abigail Adebayo Adrian Ahmed Aidan Aisha Akira Alberto Alejandro Alfie Alice
Amelia Amina Anders Andrea Angus Anika Anjali Anthony Antonio Aoife Archie Arjun Arthur Astrid
Audrey Ayesha Barbara Beatrice Benedict Benjamin Bernard Bethany Bianca Bilal Blanca Bogdan Boris
Brenda Brian Bridget Bruno Caitlin Callum Camille Carlos Carmen Caroline Catherine Cecilia Cedric
Charlotte Chiara Chidi Chloe Christopher Ciaran Claire Claudia Clement Colin Connor Cormac Cynthia
Dagmar Damian Daniel Daphne Darius David Deborah Declan Deepak Delia Dennis Derek Desmond Diana
Diego Dimitri Dolores Dominic Donald Doreen Dorothy Douglas Duncan Dylan Eamon Edgar Edith Edmund
Eduardo Edward Eileen Elaine Eleanor Elijah Elizabeth Elliot Eloise Elspeth Emeka Emily Enrique
Esther Eugene Evelyn Fabian Farah Fatima Felicity Felix Fergus Fernando Fiona Florence Francesca
Frederick Freya Gabriel Gareth Gavin Gemma Geoffrey George Geraldine Gideon Gillian Giovanni Giulia
Gloria Gordon Graham Gregory Gustav Gwen Hamish Hamza Hannah Harold Harriet Haruki Hassan
Hector Heidi Helen Henrik Henry Hilary Hiroshi Howard Hugo Ibrahim Imogen Imran Irene Isaac
Isabel Ismail Ivan Jacob Jacqueline James Jamal Janet Jasmine Jasper Javier Jennifer Jeremy Jessica
Joanna Joaquin Jonathan Jorge Joseph Joshua Joyce Judith Julian Kamala Karen Karim Katarzyna Kavita
Keiko Keith Kenji Kenneth Kevin Khalid Kieran Kirsty Kofi Kwame Lachlan Lakshmi Laura Lawrence Layla
Leila Leonard Lewis Linda Lionel Lorenzo Lorna Louise Lucas Lucy Luigi Lydia Madeleine Magnus
Malcolm Manuel Marcus Margaret Marion Marta Martin Mateo Matilda Matthew Maureen Maya Megan Mehmet
Melanie Michael Miguel Milos Miranda Miriam Mohammed Monica Morag Muriel Mustafa Nadia Naomi Natalie
Nathaniel Neville Ngozi Niamh Nicholas Nigel Nikhil Noah Norman Oksana Olga Oliver Olivia Omar Orla
Oscar Oswald Pablo Pamela Patricia Patrick Pauline Pedro Penelope Peter Philip Phoebe Pierre Piotr
Priya Quentin Rachel Rafael Rahul Ralph Ramona Raymond Rebecca Reuben Rhiannon Ricardo Richard
Roberta Roderick Roger Rohan Rosalind Rowena Rupert Russell Sabine Sadia Salma Samantha Samuel
Sandra Sanjay Sarah Seamus Sebastian Sergio Sharon Sheila Simon Siobhan Sofia Sophie Stanley Stefan
Stella Stephen Stuart Sunita Susan Svetlana Sylvia Tabitha Tamara Tariq Teresa Theodore Thomas
Timothy Tobias Tomasz Trevor Tristan Ursula Valerie Vanessa Veronica Victoria Vikram Vincent Vivian
Walter Wanda Wendy Wilfred Winston Xavier Yasmin Yolanda Yusuf Yvonne Zachary Zainab Zara Zoltan
"""
_HEADS = "Ash Bram Cald Dun Elm Farn Gar Hal Ilk Kel Lang Mel Nor Oak Pen Rad Sel Thorn Ux Wen Yar"
_MIDDLES = "a en i er ing"


class Ticket(NamedTuple):
    id: str
    customer: str  # their full name
    turns: list[tuple[str, str]]  # speaker and text
    details: set[str]  # from all of this customer's tickets. Some customers type them in lower case


def _steps(script: str) -> list[list[str]]:
    lines = re.findall(r"^([CA]): (.*?)\n(?=[CA]: |\Z)", script, re.MULTILINE | re.DOTALL)
    return [[text for _, text in step] for _, step in groupby(lines, lambda line: line[0])]


def _coined(rng: Random, endings: str) -> list[str]:
    names = [*map("".join, product(_HEADS.split(), _MIDDLES.split(), endings.split()))]
    return rng.sample(names, len(names))


def _people(rng: Random) -> Iterator[dict[str, str]]:
    firsts = rng.sample(NAMES.split(), len(NAMES.split()))
    firsts += _coined(rng, "lda nna ndo ssa vio tte mir")
    lasts = _coined(rng, "by ford ham ley more ridge shaw ton well worth")
    roads = _coined(rng, "bank brook croft dale field gate hill mead side wood")
    for first, last, road in zip(firsts, lasts, roads, strict=False):
        street = f"{rng.randint(2, 140)} {road} {rng.choice(['Road', 'Lane', 'Street', 'Close'])}"
        email = f"{first}.{last}@example.com".lower()
        yield {"first": first, "last": last, "street": street, "email": email}


def _cases(rng: Random) -> Iterator[dict[str, str]]:
    """Each ticket's own values. Those of a kind are equally long, so none is part of another."""
    numbers = map(str, rng.sample(range(100_000, 1_000_000), 10 * MOST_TICKETS))
    days = (date(2025, 1, 6) + timedelta(day) for day in range(2 * MOST_TICKETS))
    weekdays = (day for day in days if day.weekday() < 5)
    for pence, day in zip(rng.sample(range(1200, 20_000), MOST_TICKETS), weekdays, strict=False):
        yield {
            "order": next(numbers),
            "wrong": next(numbers),
            "amount": f"£{pence / 100:.2f}",
            "date": f"{day:%A} {day.day} {day:%B}",
            "reference": f"RT-{next(numbers)}",
            "voucher": f"HOME{next(numbers)}",
            "tracking": f"https://track.example.com/QW{next(numbers)}",
            "label": f"https://shop.example.com/label/L{next(numbers)}",
            "invoice": f"https://shop.example.com/invoice/N{next(numbers)}",
            "reset": f"https://shop.example.com/reset/k{next(numbers)}",
            "second_reset": f"https://shop.example.com/reset/k{next(numbers)}",
        }


def _mistyped(rng: Random, text: str) -> str:
    """With two letters of one word swapped."""
    if not (words := [*re.finditer(r"(?<![{\w])[a-z]{5,}", text)]):
        return text
    word = rng.choice(words)
    at = rng.randrange(word.start() + 1, word.end() - 1)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def _wordings(rng: Random, signs: bool, aside: str) -> list[str]:
    """One ticket's turns, the customer's first, with their values still to fill in."""
    kind, script = rng.choice([*(ABOUT_AN_ORDER | ABOUT_THE_SHOP).items()])
    opening, answer, *later = map(rng.choice, _steps(script))
    turns = [opening]
    if kind in ABOUT_AN_ORDER:
        if rng.random() < 0.45:
            turns = [rng.choice(QUOTED).format(opening)]
        else:
            turns += reversed([*map(rng.choice, _steps(ASKING))])
        if (slip := rng.random()) < 0.16:
            turns[-1] = turns[-1].replace("{order}", "{wrong}")
            correction, not_found = map(rng.choice, _steps(CORRECTING))
            if slip < 0.06:  # they notice before the agent does
                turns[-1] += f"\n{correction}"
            else:
                turns += not_found, correction
    turns.append(f"{answer}\n\n{aside}" if aside else answer)
    if answer.endswith("?") or rng.random() < 0.6:
        turns += rng.choice([*zip(later[::2], later[1::2], strict=True)])
    if len(turns) < 4 or rng.random() < 0.7:
        turns += map(rng.choice, _steps(CLOSING))
    if signs:
        turns[0] = rng.choice(SIGNED).format(turns[0])
    hello = rng.choice(HELLOS)
    turns[0] = (hello if turns[0][:2] in ("I ", "I'") else hello.replace(",", ".")) + turns[0]
    turns[1] = rng.choice(GREETINGS) + turns[1]
    return turns


def tickets(count: int = MOST_TICKETS, seed: int = 0, regular: bool = False) -> list[Ticket]:
    """No customer's detail occurs in another customer's tickets.

    Each ticket has a customer of its own. But with `regular`, fifty of them are one customer's, and
    each of those holds `ONLY_THE_REGULAR`.
    """
    if not REGULARS_TICKETS * regular <= count <= MOST_TICKETS:
        raise ValueError(f"Ask for {REGULARS_TICKETS * regular} to {MOST_TICKETS} tickets.")
    rng, made, details = Random(seed), [], defaultdict[str, set[str]](set)
    people, cases, one_offs = _people(rng), _cases(rng), rng.sample(ONE_OFFS, len(ONE_OFFS))
    account = f"TR{rng.randrange(10_000, 100_000)}"
    trader = next(people) | {"account": account, "page": f"https://trade.example.com/{account}"}
    traders = rng.sample(range(count), REGULARS_TICKETS * regular)
    for number in range(count):
        own = (trader if number in traders else next(people)) | next(cases)
        signs, style = rng.random() < 0.65, rng.random()
        wordings = _wordings(rng, signs, ONLY_THE_REGULAR if number in traders else "")
        if one_offs and rng.random() < 0.07:
            wordings[-1] += ("\n\n" if "\n" in wordings[-1] else " ") + one_offs.pop()
        knows = signs or rng.random() < 0.3  # an agent can see the account
        name = f" {own['first']}" if knows else ""
        item, other = rng.sample(ITEMS, 2)
        values = FACTS | own | {"item": item, "other": other, "name": name}
        values["dear"] = name and f",{name}"
        turns = []
        for asked, answered in zip(wordings[::2], wordings[1::2], strict=True):
            typed = (_mistyped(rng, asked) if rng.random() < 0.15 else asked).format_map(values)
            turns.append(("customer", typed.lower().rstrip(".") if style < 0.25 else typed))
            turns.append(("agent", answered.format_map(values)))
        customer, said = f"{own['first']} {own['last']}", str(turns).lower()
        details[customer] |= {value for value in own.values() if value.lower() in said}
        made.append(Ticket(f"T{number + 1:04}", customer, turns, details[customer]))
    return made


def write(path: Path, desk: list[Ticket]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["ticket_id", "speaker", "text"])
        writer.writerows((ticket.id, *turn) for ticket in desk for turn in ticket.turns)


if __name__ == "__main__":
    write(CSV, tickets())
