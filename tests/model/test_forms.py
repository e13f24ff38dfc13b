"""Each form's submission is what Chromium sends for it, which the last test checks."""

import email
import re

import pytest

from tests.render.support import requireBrowser
from walker import Page, Request
from walker.model.forms import submissionOf

USER = "<input name=user>"
FORMS = {
    f"<form>{USER}<input type=image name=go src=go.png><button name=no>": "user=me&go.x=0&go.y=0",
    f"<form>{USER}<input type=image src=go.png>": "user=me&x=0&y=0",
    f"<form><input type=submit name=go>{USER}<input name=after value='*~ é'>": "go=Submit&user=me&after=*%7E+%C3%A9",
    f"<input form=f name=a><form id=f>{USER}<input form name=b></form><button form=f name=c>": "a=&user=me&c=",
    f"<form>{USER}<fieldset disabled><legend><input name=a></legend><input name=b></fieldset>": "user=me&a=",
    f"<form>{USER}<template><input name=a></template><button type=odd name=b value=1>": "user=me&b=1",
    f"<form>{USER}<input type=radio name=r value=1 checked><input type=radio name=r checked>": "user=me&r=on",
    f"<form>{USER}<select name=a><option disabled>x<option> y\n z </select>": "user=me&a=y+z",
    f"<form>{USER}<select name=a multiple><option>x</select><select name=b size=2><option>x</select>": "user=me",
    f"<form>{USER}<select name=a><option selected>x<option selected>y</select>": "user=me&a=y",
    f"<form>{USER}<textarea name=t dirname=d>\na\nb</textarea><input type=file name=f>": "user=me&t=a%0D%0Ab&d=ltr&f=",
    f"<form>{USER}<input type=hidden name=_charset_><input name=a value='1\n2'>": "user=me&_charset_=UTF-8&a=12",
    f"<form accept-charset=latin1>{USER}<input name=a value=éł>": "user=me&a=%E9%26%23322%3B",
    f"<table><form><tr><td>{USER}<input name=a value=1></td></tr></form></table>": "user=me&a=1",
}


def submit(html, **values):
    return submissionOf(Page("http://site.test/login", body=html), {"user": "me", **values})


@pytest.mark.parametrize("html", FORMS, ids=range(len(FORMS)))
def test_theFieldsThatAreSent(html):
    assert submit(html)[0].partition("?")[2] == FORMS[html]


def test_theActionIsRelativeToTheBase():
    assert submit(f"<base href=/app/><form action=session>{USER}")[0] == "http://site.test/app/session?user=me"


def test_theButtonHasTheLastWord():
    html = f"<form action=/a>{USER}<button name=do value=x><button name=do value=in formaction=/b formmethod=POST>"
    assert submit(html) == ("http://site.test/a?user=me&do=x", Request())
    url, request = submit(html, do="in")
    assert (url, request.method, request.body) == ("http://site.test/b", "POST", b"user=me&do=in")


def test_theOtherEncodings():
    _, sent = submit(f"<form method=post enctype=multipart/form-data>{USER}<input type=file name=f>")
    head = f"Content-Type: {dict(sent.headers)['Content-Type']}\r\n\r\n"
    parts = email.message_from_bytes(head.encode() + sent.body).get_payload()
    assert [(each["Content-Disposition"], each.get_payload()) for each in parts] == [
        ('form-data; name="user"', "me"),
        ('form-data; name="f"; filename=""', ""),
    ]
    assert submit(f"<form method=post enctype=text/plain>{USER}")[1].body == b"user=me\r\n"


@pytest.mark.slow
def test_chromiumSendsTheSame(serve):
    from playwright.sync_api import sync_playwright

    site = serve({f"/{index}": "<meta charset=utf-8>" + html for index, html in enumerate(FORMS)})
    with sync_playwright() as driver, driver.chromium.launch(executable_path=requireBrowser()) as browser:
        tab = browser.new_page()
        for index, expected in enumerate(FORMS.values()):
            tab.goto(f"{site.url}{index}")
            tab.fill("[name=user]", "me")
            tab.evaluate(
                "document.forms[0].requestSubmit(document.querySelector('button, [type=image], [type=submit]'))"
            )
            tab.wait_for_url(re.compile(r"\?"))
            assert tab.url.partition("?")[2] == expected


@pytest.mark.parametrize(
    ("inputs", "sent"),
    [
        ("<input name=site><input name=log><input name=pwd type=password>", "site=&log=ann&pwd=x"),
        ("<input name=mail type=email><input name=password type=password>", "mail=ann&password=x&username=ann"),
        ("<input name=username><input name=otp><input name=password type=password>", "username=ann&otp=&password=x"),
        ("<input name=q>", None),
    ],
)
def test_usernameAndPasswordFindTheirInputs(inputs, sent):
    page = Page("http://site.test/", 200, {"Content-Type": "text/html"}, f"<form><input name=s></form><form>{inputs}")
    form = submissionOf(page, {"username": "ann", "password": "x"})
    assert (form and form[0].partition("?")[2]) == sent
