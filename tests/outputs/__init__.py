"""What the tests of the output formats share."""

import contextlib
import json
import shutil
import subprocess

import recorded
from conftest import BUILD
from playwright.sync_api import sync_playwright

ODD_NAME = b"\x1b[2J\n\xc2\x9b\xe2\x80\xae\xff\"'&</script><img src=x>%s[a](b){0}\xc3\xa9"
ODD_NAME_SHOWN = r"""\x1b[2J\x0a\u009b\u202e\xff"'&</script><img src=x>%s[a](b){0}é"""


def imagined_trace(folder, steps=32, name="work", file="/src/app.cu"):
    """See write_trace.c. The launch is on line 30, and the copy that blocks on line 40."""
    path = folder / f"{len(list(folder.glob('*.cct')))}.cct"
    subprocess.run([BUILD / "tests/outputs/write_trace", path, str(steps), name, file], check=True)
    return path


def rendered(form, *words):
    return recorded.cctrace("report", "--format", form, *words).stdout


def parsed(*words):
    return json.loads(recorded.cctrace(*words).stdout)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextlib.contextmanager
def opened(browser, folder, *words, **settings):
    """The HTML report in a tab. Fails on any error there, and on any request for another file."""
    path = folder / "report.html"
    recorded.cctrace("report", "--format", "html", "-o", path, *words)
    page = browser.new_page(**{"viewport": {"width": 1400, "height": 900}} | settings)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert problems == []
    assert requests == [path.as_uri()]
