-- The end of leases, with all that came of them, as one transaction. changes.py writes what is read here.

-- The depth at which a URL waits: -1 once it has been started, and null if it has not been seen.
CREATE FUNCTION walker.depth_of(wanted uuid) RETURNS integer LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce((SELECT CASE WHEN worker IS NULL AND due IS NULL THEN depth END
                             FROM walker.queue WHERE key = wanted), -1)
            FROM walker.seen WHERE key = wanted);
END $$;

-- Returns how many were new. One that is still fresh is updated as Visit.updatedBy has it.
CREATE FUNCTION walker.enqueue(me walker.workers, offers jsonb, sources uuid[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    by_level integer := (SELECT (max_depth IS NOT NULL)::integer FROM walker.crawls WHERE id = me.crawl);
    added bigint;
BEGIN
    WITH offered AS (
        -- Of several with one key, the last that is steered counts, or else the first of the shallowest.
        SELECT DISTINCT ON (key) key, host, min(depth) OVER (PARTITION BY key) AS least_depth, depth, visit, ordinality,
               coalesce(priority, 0) AS priority, is_steered IS TRUE AS is_steered
        FROM ROWS FROM (jsonb_to_recordset(offers) AS (
            key uuid, host uuid, depth integer, priority float8, is_steered boolean, visit text, source uuid
        )) WITH ORDINALITY AS o
        WHERE source IS NULL OR source = ANY (sources)
        ORDER BY key, CASE WHEN o.is_steered THEN -ordinality END, depth, ordinality
    ), unseen AS (
        INSERT INTO walker.seen SELECT key, me.crawl FROM offered ON CONFLICT DO NOTHING RETURNING key
    ), queued AS (
        INSERT INTO walker.queue AS q (key, host, crawl, level, depth, priority, is_steered, visit)
        SELECT key, host, me.crawl, least_depth * by_level, least_depth, priority, is_steered,
               CASE WHEN depth = least_depth THEN visit ELSE walker.at_depth(visit, least_depth) END
        FROM offered
        WHERE key IN (SELECT key FROM unseen) OR walker.depth_of(key) > CASE WHEN is_steered THEN -1 ELSE depth END
        ORDER BY ordinality
        ON CONFLICT (key) DO UPDATE SET
            held_by = NULL,
            level = least(q.level, excluded.level),
            depth = least(q.depth, excluded.depth),
            priority = CASE WHEN q.is_steered > excluded.is_steered THEN q.priority ELSE excluded.priority END,
            is_steered = q.is_steered OR excluded.is_steered,
            visit = walker.at_depth(CASE WHEN q.is_steered > excluded.is_steered THEN q.visit ELSE excluded.visit END,
                                    least(q.depth, excluded.depth)),
            place = CASE WHEN q.depth <= excluded.depth THEN q.place ELSE excluded.place END
    )
    SELECT count(*) INTO added FROM unseen;
    RETURN added;
END $$;

-- A packed visit with another depth, which is its second value.
CREATE FUNCTION walker.at_depth(visit text, depth integer) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT jsonb_set(visit::jsonb, '{1}', to_jsonb(depth))::text
$$;

-- The first refusal is kept, unless a URL got as far as its turn and was refused then.
CREATE FUNCTION walker.skip(me walker.workers, skips jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO walker.skips AS s
    SELECT DISTINCT ON (key) key, me.crawl, url, parent, kind, reason, rule
    FROM jsonb_populate_recordset(NULL::walker.skips, skips) WITH ORDINALITY
    ORDER BY key, reason IN ('robots', 'loop') DESC, ordinality
    ON CONFLICT (key) DO UPDATE
    SET (parent, kind, reason, rule) = (excluded.parent, excluded.kind, excluded.reason, excluded.rule)
    WHERE excluded.reason IN ('robots', 'loop') AND s.reason != excluded.reason;
END $$;

CREATE FUNCTION walker.learn(me walker.workers, facts jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    latest bigint;
BEGIN
    UPDATE walker.crawls AS c SET facts = c.facts + 1 WHERE id = me.crawl RETURNING c.facts INTO latest;
    INSERT INTO walker.facts AS f SELECT key::uuid, me.crawl, latest, me.id, value FROM jsonb_each_text(facts)
    ON CONFLICT (key) DO UPDATE SET (number, worker, fact) = (latest, me.id, excluded.fact)
    WHERE f.fact != excluded.fact;
END $$;

CREATE FUNCTION walker.record(me walker.workers, changes jsonb, contents bytea[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    c walker.crawls;
    now float8;
    mine uuid[];
    touched uuid[];
    released uuid[];
    stored record;
    ended record;
    added bigint := 0;
BEGIN
    -- Only a lease that is still this worker's can end. They cannot be taken away while its row is locked.
    mine := ARRAY(SELECT key FROM jsonb_to_recordset(changes->'ended') AS _(key uuid));
    SELECT array_agg(key) FILTER (WHERE worker = me.id), array_agg(host) INTO mine, touched
    FROM walker.queue WHERE key = ANY (mine);

    WITH inserted AS (
        INSERT INTO walker.results (crawl, url, depth, parent, kind, status, error, detail, location, content_type,
                                    size, title, elapsed, fetched_at, purpose, headers, cause, tag, items, extracted,
                                    content)
        SELECT me.crawl, url, depth, parent, kind, status, error, detail, location, content_type,
               size, title, elapsed, fetched_at, purpose, headers, cause, tag, items, extracted,
               contents[(result->>'number')::integer]
        FROM jsonb_array_elements(changes->'results') AS result, jsonb_populate_record(NULL::walker.results, result)
        WHERE (result->>'key')::uuid = ANY (mine)
        RETURNING id, url, tag, CASE WHEN error IS NULL THEN status END AS status
    ), retryable AS (
        INSERT INTO walker.retries
        SELECT me.crawl, id, offer
        FROM inserted, LATERAL (SELECT changes->'retries'->(url || coalesce(tag, ''))) AS _(offer)
        WHERE offer IS NOT NULL
    )
    SELECT count(*) AS results, count(*) FILTER (WHERE status < 400) AS downloaded,
           count(*) FILTER (WHERE status < 300) AS pages
    INTO stored FROM inserted;
    IF changes ? 'skips' THEN
        PERFORM walker.skip(me, changes->'skips');
    END IF;
    -- Results that came too late are in the worker's outputs, which it then cuts back to their last checkpoints.
    IF changes ? 'checkpoints' AND stored.results > 0 THEN
        INSERT INTO walker.checkpoints SELECT key::uuid, me.crawl, value FROM jsonb_each_text(changes->'checkpoints')
        ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    END IF;

    released := ARRAY(SELECT jsonb_array_elements_text(changes->'released')::uuid);
    touched := ARRAY(SELECT unnest(touched) UNION SELECT jsonb_array_elements_text(changes->'hosts')::uuid
                     UNION SELECT host FROM walker.queue WHERE key = ANY (released));
    PERFORM walker.lock_hosts(me.crawl, touched);
    now := walker.now();
    WITH endings AS (
        SELECT key, how, delay, kept, e.visit, host, has_slot, turn_at, turn_before
        FROM jsonb_to_recordset(changes->'ended') AS e(key uuid, how text, delay float8, kept boolean, visit text)
        JOIN walker.queue AS q USING (key) WHERE q.key = ANY (mine)
    ), gone AS (
        DELETE FROM walker.queue WHERE key = ANY (ARRAY(SELECT key FROM endings WHERE how IN ('finished', 'dropped')))
    ), returned AS (
        UPDATE walker.queue AS q
        SET worker = NULL, has_slot = false, due = now + delay, visit = coalesce(endings.visit, q.visit),
            kept_for = CASE WHEN kept THEN me.id END, held_by = CASE how WHEN 'held' THEN me.id END
        FROM endings WHERE q.key = ANY (mine) AND q.key = endings.key AND how IN ('returned', 'held')
    ), vacated AS (
        -- A gap counts from the latest start or answer. A drop or a hold made no request, and gives its turn back.
        UPDATE walker.hosts AS h SET open = open - freed, last_active = CASE
            WHEN was_active THEN greatest(last_active, now) WHEN last_active = latest THEN earlier ELSE last_active END
        FROM (SELECT host, count(*) AS freed, bool_or(how IN ('finished', 'returned')) AS was_active,
                     max(turn_at) AS latest, max(turn_before) AS earlier
              FROM endings WHERE has_slot GROUP BY host) AS _
        WHERE h.key = ANY (touched) AND h.key = host
    )
    SELECT count(*) AS leases, count(*) FILTER (WHERE how IN ('returned', 'held')) AS returned,
           count(*) FILTER (WHERE how IN ('dropped', 'held')) AS unstarted,
           count(turn_at) FILTER (WHERE how IN ('dropped', 'held')) AS refunds
    INTO ended FROM endings;
    IF released != '{}' THEN
        UPDATE walker.queue SET held_by = NULL WHERE key = ANY (released) AND held_by = me.id;
    END IF;
    IF changes ? 'offers' THEN
        added := walker.enqueue(me, changes->'offers', mine);
    END IF;
    IF changes ? 'paces' THEN
        PERFORM walker.set_paces(me, changes->'paces');
    END IF;
    SELECT * INTO c FROM walker.crawls WHERE id = me.crawl;
    PERFORM walker.update_hosts(c, touched);

    UPDATE walker.workers SET finished = finished + stored.results WHERE id = me.id AND stored.results > 0;
    UPDATE walker.crawls SET
        queued = queued + added + ended.returned,
        leased = leased - ended.leases,
        started = started - ended.unstarted,
        downloaded = downloaded + stored.downloaded,
        failed = failed + stored.results - stored.downloaded,
        pages = pages + stored.pages,
        full_at = full_at - coalesce(ended.refunds / rate, 0),
        changed_at = now
    WHERE id = me.crawl AND added + ended.leases > 0;
    IF changes ? 'facts' THEN
        PERFORM walker.learn(me, changes->'facts');
    END IF;
    IF changes ? 'targets' THEN
        -- Under the crawl's lock, two workers that add the same targets cannot deadlock.
        PERFORM FROM walker.crawls WHERE id = me.crawl FOR NO KEY UPDATE;
        INSERT INTO walker.added_targets (key, crawl, url)
        SELECT key, me.crawl, url FROM jsonb_to_recordset(changes->'targets') AS _(key uuid, url text)
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN 'null';
END $$;

-- Queue URLs that may have been seen before, and forget that they were skipped.
CREATE FUNCTION walker.requeue(me walker.workers, offers jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    keys uuid[] := ARRAY(SELECT key FROM jsonb_to_recordset(offers) AS _(key uuid));
    hosts jsonb := jsonb_path_query_array(offers, '$[*].host');
BEGIN
    DELETE FROM walker.skips WHERE key = ANY (keys);
    DELETE FROM walker.seen WHERE key = ANY (keys) AND NOT EXISTS (SELECT FROM walker.queue WHERE queue.key = seen.key);
    PERFORM walker.record(me, jsonb_build_object('offers', offers, 'hosts', hosts), '{}');
END $$;

-- Queue again the URLs that failed with a temporary error, and forget their results.
CREATE FUNCTION walker.retry(me walker.workers) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    offers jsonb;
BEGIN
    WITH retried AS (
        DELETE FROM walker.retries WHERE crawl = me.crawl RETURNING result, offer
    ), forgotten AS (
        DELETE FROM walker.results WHERE crawl = me.crawl AND id IN (SELECT result FROM retried)
    )
    SELECT jsonb_agg(offer ORDER BY result) INTO offers FROM retried;
    IF offers IS NOT NULL THEN
        PERFORM walker.requeue(me, offers);
        UPDATE walker.crawls
        SET failed = failed - jsonb_array_length(offers), started = started - jsonb_array_length(offers)
        WHERE id = me.crawl;
    END IF;
END $$;

-- Give back all that a worker holds. The caller has locked its row.
CREATE FUNCTION walker.release(holder walker.workers) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    leases jsonb;
    holds jsonb := (SELECT jsonb_agg(key) FROM walker.queue WHERE held_by = holder.id);
BEGIN
    SELECT jsonb_agg(jsonb_build_object('key', key, 'how', 'returned', 'delay', 0)) INTO leases
    FROM walker.queue WHERE worker = holder.id;
    IF coalesce(leases, holds) IS NOT NULL THEN
        PERFORM walker.record(holder, jsonb_strip_nulls(jsonb_build_object('ended', leases, 'released', holds)), '{}');
    END IF;
END $$;
