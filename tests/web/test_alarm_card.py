import re

import pytest

from docs.tools import alarm_card


@pytest.mark.browser
def test_the_alarm_card_prints_on_one_page_a_language(browser):
    with browser.new_page() as page:
        page.set_content(alarm_card.alarm_card())
        assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 2
