"""The judgement of controls and of their requests, which needs no browser."""

import json

import pytest

from walker.render.pressing import Candidate, DataRequest, Trust

API = "http://site.test/api"
PLACE, WORDS, FULL = Trust


@pytest.mark.parametrize(
    ("kind", "html", "language", "trust"),
    [
        ("extender", "<button>Load more</button>", "en", WORDS),
        ("extender", "<button>Show 20 new posts</button>", "en", WORDS),
        ("extender", "<button>もっと見る</button>", "ja", WORDS),
        ("extender", "<input type=button value='Показать ещё'>", "", WORDS),
        ("extender", "<div class=js-loadMore>โหลดเพิ่มเติม</div>", "th", WORDS),
        ("extender", "<button>โหลดเพิ่มเติม</button>", "th", PLACE),
        ("extender", "<button>Show more and unsubscribe</button>", "en", None),
        ("extender", "<button>Alle löschen</button>", "de", None),
        ("extender", "<button>Jetzt kaufen</button>", "de", None),
        ("extender", "<button>Add to cart</button>", "en", None),
        ("extender", "<button>Clear</button>", "en", None),
        ("extender", "<button>ログアウト</button>", "ja", None),
        ("extender", "<button id=delete-all>ลบทั้งหมด</button>", "th", None),
        ("extender", "<button><i class='fa fa-trash'></i></button>", "en", None),
        ("disclosure", "<button>How do I cancel my order?</button>", "en", WORDS),
        ("disclosure", "<button>Toggle the sidebar</button>", "en", WORDS),
        ("disclosure", "<button>Buy now</button>", "en", None),
        ("tab", "<button>Install</button>", "en", WORDS),
        ("tab", "<button>Sign out</button>", "en", None),
        ("named", "<button>New arrivals</button>", "en", FULL),
        ("named", "<button>Buy</button>", "en", WORDS),
        ("named", "<button>Delete</button>", "en", None),
        ("named", "<td>2</td>", "en", FULL),
    ],
)
def test_controls(kind, html, language, trust):
    assert Candidate(kind, html, language, mayBeTried=True).judged()[1] is trust


def test_aControlThatSaysNothingIsLeftUnlessItsPlaceIsEvidence():
    assert Candidate("extender", "<button>โหลดเพิ่มเติม</button>", "th").judged()[1] is None


def graphQL(operation, **variables):
    return json.dumps({"query": operation, "variables": variables})


EARLIER = [
    DataRequest("GET", API + "/liste?seite=1"),
    DataRequest("POST", API + "/rpc", '{"op": 1, "page": 1}'),
    DataRequest("POST", API + "/graphql", graphQL("query P { p }", after=None)),
    DataRequest("POST", API + "/opaque"),
]


@pytest.mark.parametrize(
    ("method", "path", "body", "least"),
    [
        ("GET", "/liste?seite=2", "", PLACE),
        ("GET", "/new?cursor=abc", "", PLACE),
        ("GET", "/blog/page/2/", "", PLACE),
        ("POST", "/rpc", '{"op": 1, "page": 2}', PLACE),
        ("POST", "/graphql", graphQL("query P { p }", after="abc"), PLACE),
        ("POST", "/items", "offset=20&limit=20", PLACE),
        ("GET", "/reviews", "", WORDS),
        ("GET", "/zap?page=1", "", WORDS),
        ("POST", "/graphql", graphQL("query R { reviews }"), WORDS),
        ("POST", "/ajax.php", "action=more_posts&paged=2&nonce=0123456789", WORDS),
        ("POST", "/rpc", '{"op": 2, "page": 1}', FULL),
        ("POST", "/orders", "{}", FULL),
        ("POST", "/opaque", "", FULL),
        ("POST", "/cart/add", '{"page": 2}', None),
        ("POST", "/rpc", '{"action": "deleteAll", "page": 2}', None),
        ("POST", "/rpc", '--b\r\nContent-Disposition: form-data; name="do"\r\n\r\nremove\r\n--b--', None),
        ("POST", "/graphql", graphQL("mutation M { m }", after="abc"), None),
        ("GET", "/logout?page=2", "", None),
        ("GET", "/posts/7/mark-read", "", None),
    ],
)
def test_theLeastTrustThatARequestNeeds(method, path, body, least):
    request = DataRequest(method, API + path, body)
    assert next((trust for trust in Trust if request.refusal(trust, EARLIER) is None), None) is least
