"""What a command's ``--help`` shows: a few examples, and the options that most people need."""

EXAMPLES = {
    "walker crawl": [
        "walker crawl example.org --store site.db",
        "walker crawl example.org/docs/ --scope prefix -o pages.csv",
        "walker crawl example.org --extract 'price=.price' --items prices.csv",
    ],
    "walker check": ["walker check example.org", "walker check build/html --no-external", "walker check site.db"],
    "walker audit": ["walker audit example.org -o audit.html", "walker audit site.db --fail-on warning"],
    "walker pages": ["walker pages site.db --where 'status>=400'", "walker pages site.db --sort -inlinks -o pages.csv"],
    "walker why": ["walker why site.db https://example.org/old/page"],
    "walker diff": ["walker crawl --store site.db --refresh && walker diff site.db", "walker diff live.db staging.db"],
    "walker history": ["walker history site.db /pricing", "walker history site.db --text 'free trial'"],
    "walker search": [
        "walker search site.db '\"rate limit\"' -deprecated",
        "walker search site.db --semantic how do I reset my password",
    ],
    "walker mcp": ["walker mcp site.db", "walker mcp docs.db blog.db --semantic"],
    "walker concordance": ["walker concordance site.db timeout", "walker concordance site.db --sort count --limit 50"],
    "walker sitemap": ["walker sitemap site.db -o sitemap.xml", "walker sitemap site.db --format tree"],
    "walker export": ["walker export site.db -o pages.csv", "walker export site.db --format markdown -o pages/"],
    "walker completion": ['eval "$(walker completion bash)"', "walker completion fish | source"],
}

#: For the commands that have too many options for one screen. ``--help-all`` shows the rest.
USUAL_OPTIONS = {
    "walker crawl": "store refresh output scope exclude max-depth max-pages delay render extract",
    "walker check": "no-external ignore output baseline update-baseline exclude max-pages store render",
    "walker diff": "format output exit-code include select ignore ignore-text from to runs",
    "walker audit": "no-external ignore output skip-rule list-rules fail-on baseline max-pages store",
}
