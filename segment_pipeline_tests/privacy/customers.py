"""A shop's customers on one mirrored list, and what became of them."""

from segment_pipeline_tests.projects import codes

HOME, STORE = "+12122000001", "+12122000999"
NO_EMAIL = "noemail@example.com"
YAHOO = {"type": "yahoo", "mdm_id": 4711, "endpoint": "sandbox", "gdpr_mode": "oath_is_processor"}


def person(name, phone="", *, key=None):
    """A row of `ID,email,phone`."""
    return key or name, f"{name}@example.com", phone


def number(at):
    return f"+1212{3000000 + at}"


def all_codes(results):
    return {code for result in results for code in codes(result)}


def problem(results, code):
    return next(each for result in results for each in result.problems if each.code == code)


class Customers:
    def __init__(self, shop, style):
        self.shop, self.style = shop, style

    def write(self, *rows, name="all", **settings):
        settings = {"mode": "mirror", **settings}
        if self.style == "identity":
            self.shop.identities("ID,email,phone", rows)
            self.shop.activation(name, "ID", [row[0] for row in rows], **settings)
        elif self.style == "source":
            self.shop.activation(name, "ID,email,phone", rows, **settings)
        else:
            self.shop.activation(name, "email,phone", [row[1:] for row in rows], **settings)

    def also_at_yahoo(self):
        self.shop.config["destinations"]["yahoo"] = YAHOO
        self.shop.activation("yahoo", source={"table": "shop_wh.all"}, destination="yahoo", mode="mirror")

    def opted_out_at_yahoo(self):
        self.shop.clock.advance(seconds=5)
        lists = [each.name for each in self.shop.lists() if each.name.startswith("Opt-outs")]
        return self.shop.listed(lists[0]) if lists else set()

    def listed(self):
        """What the list holds once it has been synced."""
        self.shop.sync("all", wait=True)
        return self.shop.listed("all")
