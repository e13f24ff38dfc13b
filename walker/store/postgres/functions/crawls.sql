-- The clock, and whether a crawl has ended.

CREATE FUNCTION walker.now() RETURNS float8 LANGUAGE sql AS $$ SELECT date_part('epoch', clock_timestamp()) $$;

CREATE FUNCTION walker.ending(crawl walker.crawls) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN crawl.queued + crawl.leased = 0 THEN 'exhausted'
                WHEN crawl.started >= crawl.max_pages AND crawl.started = crawl.downloaded + crawl.failed
                THEN 'max-pages' END
$$;
