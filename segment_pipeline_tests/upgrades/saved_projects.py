"""Copies of the projects that release 0.1.0 made, as `make_format_1.py` saved them.

Both have the destinations `ads` (Google), `yahoo` and `drop` (files in `exports/`). Someone called NAME has
the email NAME@example.com. The clock starts where 0.1.0 left it, and there are no saved emails.
"""

import shutil
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from segment_pipeline_tests.projects import Shop

FORMAT_1 = Path(__file__).with_name("format_1")


def copy_of(saved, folder):
    shop = Shop(shutil.copytree(saved, folder))
    shop.config = yaml.safe_load((folder / "segment_pipeline.yaml").read_text())
    shop.clock.moment = datetime.fromisoformat((folder / "clock.txt").read_text().strip())
    return shop


@pytest.fixture
def tidy_shop(tmp_path):
    """A project in which 0.1.0 did all that it should. Each person's ID is their name.

    The identity table has ana, bo, cy, dee, eli, fay, hal, ivy, jo, kim, lou and zoe, each with an email
    and a phone of their own.

    - Dee denies consent, and Eli has opted out.
    - Fay and Gus were deleted. Fay's request is still in the table. Gus's has gone, with his identity row.
      The sources still name them both.
    - `shop_sg.vips` is published, and is a list at `ads` and at `yahoo`: ana, bo, cy and hal. The requests
      that add Zoe to both are in flight.
    - `win_back_ads` mirrors the audience `win_back`, which uses the published `shop_sg.churn`: ana and cy.
    - `spring` has a holdout. Ana and Bo are held out, and cy, hal, ivy, jo, kim and lou are on the list.
    - `newsletter` is an `add` list of ana, cy and max. The `remove` activation `bounces` took Ned off it.
    - `mailing` is an export.
    """
    return copy_of(FORMAT_1 / "tidy", tmp_path / "shop")


@pytest.fixture
def harmed_shop(tmp_path):
    """A project in which 0.1.0 erased bystanders and missed someone. No request is in flight.

    Everyone is in `shop_sg.customers`, which is published and is the list `customers` at `ads` and at
    `yahoo`, and in the source of the export `mailing`. The identity table has `ID,email,phone,user_id`.
    Both suppression tables have `id,email,phone`, and still hold these rows.

    - Deletion `ann,ann@example.com,+12122000001` also erased `bob`, who shares that phone.
    - Deletion `c100,noemail@example.com,` erased all 25 of `c100` to `c124`, who have that email. Each has
      a phone of their own, from +12122000100 to +12122000124.
    - Deletion `1,rui@example.com,` has a ticket number as its `id`. It erased Rui, whose ID is `2`, and
      also Ines, whose ID is `1`. Neither has a phone.
    - Deletion `1001.0,,` missed Tom, whose ID is `1001`. He is still listed, and has no phone.
    - Opt-out `cat,cat@example.com,+12122000002` also keeps `dan` off, who shares that phone.
    - The 30 customers `s1` to `s30` have the store's phone, +12122000999, and were sent with it.
    - `eve`, with +12122000003, is listed and shares nothing.
    - `user_id` repeats the person's email, except for `c100` to `c124`, where it is empty. So 0.1.0 left
      plain emails in the state's `identity/` and `suppression/`.

    The emails of everyone who was erased were also sent to Yahoo as opt-outs.
    """
    return copy_of(FORMAT_1 / "harmed", tmp_path / "shop")
