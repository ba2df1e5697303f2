"""Makes the projects under `format_1/`, whose state was written by release 0.1.0.

They are committed, and every later release has to open them. Run this again only to add to them, and only
with that release's code, which is commit d57e01b. From the top of the checkout:

    old=$(mktemp -d)
    git archive d57e01b | tar -x -C "$old"
    PYTHONPATH="$old" .venv/bin/python segment_pipeline_tests/upgrades/make_format_1.py

The clock is fixed, so the times come out the same. IDs and keys in the state are random, and do not.
`saved_projects.py` says who is who in each project.
"""

import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

from segment_pipeline.model.release import RELEASE
from segment_pipeline_tests.projects import Shop

TARGET = Path(__file__).absolute().parent / "format_1"
YAHOO = {
    "type": "yahoo",
    "mdm_id": 4711,
    "endpoint": "sandbox",
    "gdpr": False,
    "gdpr_mode": "oath_is_processor",
}
EXPORTS = {"type": "files", "path": "exports"}


class RelativeShop(Shop):
    """Results name an export by its path. A relative one keeps this machine's folders out of the files."""

    @contextmanager
    def project(self):
        with super().project() as project:
            project.folder = self.folder
            yield project


def email(name):
    return f"{name}@example.com"


def succeeded(results):
    assert results and all(result.status == "success" for result in results), results


def make_tidy(shop):
    names = ["ana", "bo", "cy", "dee", "eli", "fay", "gus", "hal", "ivy", "jo", "kim", "lou"]
    vips = names[:8]
    identities = {}
    for number, name in enumerate([*names, "zoe"], 1):
        consent = "denied" if name == "dee" else "granted"
        identities[name] = (name, email(name), f"+121220001{number:02}", consent, consent)
    identity_header = "ID,email,phone,ad_user_data_consent,ad_personalization_consent"

    shop.config["destinations"] |= {"yahoo": YAHOO, "drop": EXPORTS}
    shop.config["audiences"] = {"win_back": "vips AND churn.at_risk"}
    shop.identities(identity_header, identities.values())
    shop.opt_outs("email,request_id", [(email("eli"), "opt-1")])
    shop.deletions("ID,email,request_id")
    shop.segment("shop_sg.vips", vips, "ads-yahoo", sendtocustomerprofiles="ready")
    at_risk = {"ana", "cy", "fay", "gus", "kim"}
    shop.table("shop_sg.churn", "ID,at_risk", [(name, int(name in at_risk)) for name in names])
    shop.label("shop_sg.churn", sendtocustomerprofiles="ready")
    shop.activation("win_back_ads", source={"audience": "win_back"}, mode="mirror")
    shop.activation("spring", "ID", names, mode="mirror", holdout=0.3)
    shop.activation("mailing", "ID,email", [(name, email(name)) for name in names], destination="drop")
    subscribers = ["ana", "cy", "eli", "fay", "gus", "max", "ned"]
    shop.activation("newsletter", "email", map(email, subscribers), mode="add")
    succeeded(shop.sync(wait=True))

    shop.clock.advance(days=1)
    shop.activation("bounces", "email", [email("ned")], mode="remove", list_name="newsletter")
    succeeded(shop.sync(wait=True))

    shop.clock.advance(days=1)
    fay, gus = ("fay", "", "del-1"), ("", email("gus"), "del-2")
    shop.deletions("ID,email,request_id", [fay, gus])
    succeeded(shop.forget(wait=True))

    # The shop has finished with Gus's request, and has dropped it along with his identity row.
    shop.clock.advance(days=3)
    del identities["gus"]
    shop.identities(identity_header, identities.values())
    shop.deletions("ID,email,request_id", [fay])
    succeeded(shop.sync(wait=True))

    # No one waits for this run, so the requests that add Zoe stay in flight.
    shop.clock.advance(days=1)
    shop.segment("shop_sg.vips", [*vips, "zoe"], "ads-yahoo", sendtocustomerprofiles="ready")
    succeeded(shop.sync())


def make_harmed(shop):
    def customer(id, name, phone=""):
        return (id, email(name), phone, email(name))

    identities = [
        customer("ann", "ann", "+12122000001"),
        customer("bob", "bob", "+12122000001"),
        customer("cat", "cat", "+12122000002"),
        customer("dan", "dan", "+12122000002"),
        customer("eve", "eve", "+12122000003"),
        customer("1", "ines"),
        customer("2", "rui"),
        customer("1001", "tom"),
        *((f"c{number}", email("noemail"), f"+12122000{number}", "") for number in range(100, 125)),
        *(customer(f"s{number}", f"s{number}", "+12122000999") for number in range(1, 31)),
    ]
    shop.config["destinations"] |= {"yahoo": YAHOO, "drop": EXPORTS}
    shop.identities("ID,email,phone,user_id", identities)
    shop.opt_outs("id,email,phone")
    shop.deletions("id,email,phone")
    ids = [row[0] for row in identities]
    shop.segment("shop_sg.customers", ids, "ads-yahoo", sendtocustomerprofiles="ready")
    shop.activation("mailing", "ID,email,phone", [row[:3] for row in identities], destination="drop")
    succeeded(shop.sync(wait=True))

    shop.clock.advance(days=1)
    shop.opt_outs("id,email,phone", [("cat", email("cat"), "+12122000002")])
    deletions = [
        ("ann", email("ann"), "+12122000001"),
        ("c100", email("noemail"), ""),
        ("1", email("rui"), ""),
        ("1001.0", "", ""),
    ]
    shop.deletions("id,email,phone", deletions)
    succeeded(shop.forget(wait=True))

    shop.clock.advance(days=3)
    succeeded(shop.sync("shop_sg.customers", "mailing", wait=True))


def save(name, make):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        shop = RelativeShop(Path(name))
        make(shop)
        (shop.folder / "clock.txt").write_text(f"{shop.clock.now().isoformat()}\n")
        shutil.rmtree(TARGET / name, ignore_errors=True)
        # No later run reads a lock file or a saved email, and an email's header holds this process's ID.
        shutil.copytree(shop.folder, TARGET / name, ignore=shutil.ignore_patterns(".locks", "mail"))


if __name__ == "__main__":
    if RELEASE != "0.1.0":
        sys.exit(f"This is release {RELEASE}. The top of this file says how to run it with 0.1.0.")
    save("tidy", make_tidy)
    save("harmed", make_harmed)
