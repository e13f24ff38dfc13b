-- Handing work out, as policy/schedule.py does for one process.

-- Lease at most `wanted` URLs no deeper than `deepest`, on hosts that no other worker is busy with just now.
CREATE FUNCTION walker.take(me walker.workers, c walker.crawls, wanted bigint, deepest integer) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    now float8 := walker.now();
    room bigint := wanted;
    ready uuid[];
    taken record;
BEGIN
    ready := ARRAY(
        SELECT key FROM walker.hosts
        WHERE crawl = c.id AND open < slots AND (depth IS NOT NULL OR due IS NOT NULL)
          AND next_start <= now AND (depth <= deepest OR due <= now) IS TRUE
        ORDER BY open, priority DESC, depth, last_active LIMIT wanted FOR UPDATE SKIP LOCKED);
    IF ready = '{}' THEN
        RETURN '[]';
    END IF;
    -- Only these two limits make workers wait for each other here.
    IF c.rate IS NOT NULL OR c.max_pages IS NOT NULL THEN
        SELECT * INTO c FROM walker.crawls WHERE id = c.id FOR NO KEY UPDATE;
        now := walker.now();
        room := greatest(0, least(wanted, c.max_pages - c.started));
        wanted := greatest(0, least(wanted, floor(
            (now - walker.after_taking(c, 0, now)) * c.rate + coalesce(c.burst, 1) + 1e-6)));
    END IF;

    WITH candidates AS (
        -- The host with the fewest open goes first, so that slow ones cannot take every slot.
        SELECT q.*, h.last_active,
               h.open + row_number() OVER (PARTITION BY h.key ORDER BY q.due, q.priority DESC, q.depth, q.place) AS load
        FROM walker.hosts AS h,
        LATERAL (SELECT CASE WHEN walker.gap(h, c, now) > 0 THEN 1
                             ELSE least(slots - open, greatest(1, wanted - cardinality(ready) + 1)) END AS free) AS _,
        LATERAL ((SELECT key, priority, depth, due, place FROM walker.queue
                  WHERE host = h.key AND due <= now AND (coalesce(kept_for, me.id) = me.id OR due < now - me.lease_time)
                  ORDER BY due, place LIMIT free)
                 UNION ALL
                 (SELECT key, priority, depth, due, place FROM walker.queue
                  WHERE host = h.key AND worker IS NULL AND due IS NULL AND held_by IS NULL AND level <= deepest
                  ORDER BY level, priority DESC, depth, place LIMIT free)
                 LIMIT free) AS q
        WHERE h.key = ANY (ready)
    ), chosen AS (
        SELECT * FROM (
            SELECT *, row_number() OVER turns AS turn, count(*) FILTER (WHERE due IS NULL) OVER turns AS fresh
            FROM candidates WINDOW turns AS (ORDER BY load, priority DESC, depth, last_active, place)) AS _
        WHERE due IS NOT NULL OR fresh <= room ORDER BY turn LIMIT wanted
    ), leased AS (
        UPDATE walker.queue AS q
        SET worker = me.id, has_slot = true, due = NULL, turn_at = now, turn_before = chosen.last_active
        FROM chosen WHERE q.key = ANY (ARRAY(SELECT key FROM chosen)) AND q.key = chosen.key
        RETURNING q.host, q.visit, chosen.turn, chosen.due
    ), occupied AS (
        UPDATE walker.hosts AS h SET open = open + more, last_active = now
        FROM (SELECT host, count(*) AS more FROM leased GROUP BY host) AS _ WHERE h.key = ANY (ready) AND h.key = host
    )
    SELECT coalesce(jsonb_agg(visit ORDER BY turn), '[]') AS visits, count(*) AS leases, count(*) - count(due) AS fresh,
           array_agg(DISTINCT host) AS hosts
    INTO taken FROM leased;

    IF taken.leases > 0 THEN
        PERFORM walker.update_hosts(c, taken.hosts);
        UPDATE walker.crawls SET queued = queued - taken.leases, leased = leased + taken.leases,
            started = started + taken.fresh, full_at = walker.after_taking(c, taken.leases, now)
        WHERE id = c.id;
    END IF;
    RETURN taken.visits;
END $$;

CREATE FUNCTION walker.lease(me walker.workers, wanted bigint, told bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    c walker.crawls;
    deepest integer := 2147483647;
    visits jsonb := '[]';
    held bigint;
    share bigint;
    got bigint;
    next_turn float8;
    news jsonb;
    ending text;
BEGIN
    SELECT * INTO c FROM walker.crawls WHERE id = me.crawl;
    IF c.started >= c.max_pages THEN
        deepest := -1;
    ELSIF c.max_depth IS NOT NULL THEN
        -- Under a depth limit a page must be reached by its shortest path, whichever pages are slow.
        SELECT coalesce(min(depth), 0) INTO deepest FROM walker.queue WHERE crawl = c.id;
    END IF;
    -- Where slots are scarce, a worker that took back each one that it freed would leave the others idle.
    SELECT count(*) INTO held FROM walker.queue WHERE worker = me.id;
    SELECT least(wanted, min(leases_when_starved) + 1 - held) INTO share FROM walker.workers
    WHERE crawl = c.id AND state = 'working' AND id != me.id AND seen_at > walker.now() - 0.6;
    IF share > 0 THEN
        visits := walker.take(me, c, share, deepest);
        SELECT * INTO c FROM walker.crawls WHERE id = me.crawl;
    END IF;
    got := jsonb_array_length(visits);
    UPDATE walker.workers SET leases_when_starved = CASE WHEN got < share THEN held + got END, told = lease.told
    WHERE id = me.id;
    IF got < wanted THEN
        SELECT min(greatest(next_start, walker.next_token(c), CASE WHEN depth <= deepest THEN 0 ELSE due END))
        INTO next_turn FROM walker.hosts
        WHERE crawl = c.id AND open < slots AND (depth IS NOT NULL OR due IS NOT NULL)
          AND (depth <= deepest OR due IS NOT NULL) IS TRUE;
    END IF;
    ending := walker.ending(c);
    -- Only held URLs are left, and no worker has yet to hear a fact that may let some go. One statement sees it all.
    IF ending IS NULL AND wanted > 0 AND got = 0 AND next_turn IS NULL THEN
        SELECT 'held' INTO ending FROM walker.crawls AS latest
        WHERE id = c.id AND leased = 0 AND queued > 0 AND started = c.started AND facts = lease.told
          AND NOT EXISTS (SELECT FROM walker.workers AS w WHERE crawl = c.id AND state = 'working' AND w.told < facts)
          AND NOT EXISTS (SELECT FROM walker.hosts WHERE crawl = c.id AND open < slots
                          AND (depth IS NOT NULL OR due IS NOT NULL) AND (depth <= deepest OR due IS NOT NULL));
    END IF;
    -- Read after the visits, so that it has every fact that was committed with them.
    IF c.facts > lease.told THEN
        SELECT jsonb_agg(fact ORDER BY number) INTO news FROM walker.facts
        WHERE crawl = c.id AND number > lease.told AND number <= c.facts AND worker != me.id;
    END IF;
    RETURN jsonb_build_object('visits', visits, 'wait', next_turn - walker.now(), 'queued', c.queued,
                              'ending', ending, 'facts', coalesce(news, '[]'), 'told', c.facts);
END $$;

-- Lease a redirect's destination in the place that its source holds.
CREATE FUNCTION walker.follow(me walker.workers, offer jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    c walker.crawls;
    source walker.queue;
    goal walker.queue := jsonb_populate_record(NULL::walker.queue, offer);
    was_queued boolean;
BEGIN
    SELECT * INTO source FROM walker.queue WHERE key = (offer->>'source')::uuid;
    IF source.worker IS DISTINCT FROM me.id THEN
        RETURN 'false';
    END IF;
    PERFORM walker.lock_hosts(me.crawl, ARRAY[source.host, goal.host]);
    SELECT * INTO c FROM walker.crawls WHERE id = me.crawl FOR NO KEY UPDATE;
    IF c.started >= c.max_pages OR walker.depth_of(goal.key) <= goal.depth
    OR EXISTS (SELECT FROM walker.queue WHERE key = goal.key AND is_steered) OR (
        NOT (source.has_slot AND source.host = goal.host)
        AND EXISTS (SELECT FROM walker.hosts WHERE key = goal.host AND open >= greatest(slots, 1))
    ) THEN
        RETURN 'false';
    END IF;

    UPDATE walker.queue SET has_slot = false WHERE key = source.key;
    UPDATE walker.hosts SET open = open - 1, last_active = greatest(last_active, walker.now())
    WHERE key = source.host AND source.has_slot;
    DELETE FROM walker.queue WHERE key = goal.key;
    was_queued := FOUND;
    INSERT INTO walker.seen VALUES (goal.key, c.id) ON CONFLICT DO NOTHING;
    INSERT INTO walker.queue (key, host, crawl, depth, priority, visit, worker, has_slot)
    VALUES (goal.key, goal.host, c.id, goal.depth, coalesce(goal.priority, 0), goal.visit, me.id, true);
    UPDATE walker.hosts SET open = open + 1 WHERE key = goal.host;
    PERFORM walker.update_hosts(c, ARRAY[source.host, goal.host]);
    UPDATE walker.crawls SET queued = queued - was_queued::integer, leased = leased + 1, started = started + 1
    WHERE id = c.id;
    RETURN 'true';
END $$;
