-- Each host's turn. These are the rules of policy/pacing.py, run where the lock and the clock are.

-- Makes those that are new, and locks them all in one pass, so that the order holds.
CREATE FUNCTION walker.lock_hosts(crawl_id integer, keys uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO walker.hosts (key, crawl) SELECT DISTINCT key, crawl_id FROM unnest(keys) AS key ORDER BY key
    ON CONFLICT (key) DO UPDATE SET open = 0 WHERE false;
END $$;

CREATE FUNCTION walker.gap(host walker.hosts, crawl walker.crawls, now float8) RETURNS float8
LANGUAGE sql IMMUTABLE AS $$
    SELECT greatest(crawl.delay, host.gap, CASE WHEN host.throttle_until > now THEN host.throttle_gap END)
$$;

-- Call this last on hosts that have changed. It brings up to date the columns by which they are chosen.
CREATE FUNCTION walker.update_hosts(c walker.crawls, keys uuid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    now float8 := walker.now();
BEGIN
    UPDATE walker.hosts AS h SET
        slots = least(c.per_host, CASE WHEN throttle_until > now THEN throttle_slots END),
        next_start = greatest(last_active + walker.gap(h, c, now), paused_until),
        (depth, priority) = (
            SELECT min(depth), coalesce(min(priority), 0) FROM (
                SELECT depth, priority FROM walker.queue
                WHERE host = h.key AND worker IS NULL AND due IS NULL AND held_by IS NULL
                ORDER BY level, priority DESC, depth LIMIT 1) AS _),
        due = (SELECT min(due) FROM walker.queue WHERE host = h.key AND due IS NOT NULL)
    WHERE key = ANY (keys);
END $$;

CREATE FUNCTION walker.set_paces(me walker.workers, paces jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    now float8 := walker.now();
    pace record;
BEGIN
    FOR pace IN SELECT * FROM jsonb_to_recordset(paces) AS _(host uuid, gap float8, slots bigint, pause float8) LOOP
        UPDATE walker.hosts SET
            paused_until = CASE WHEN pace.pause > 0 THEN greatest(paused_until, now + pace.pause) ELSE paused_until END,
            throttle_gap = pace.gap,
            throttle_slots = pace.slots,
            throttle_until = CASE WHEN pace.slots IS NOT NULL THEN now + pace.pause + 2 * pace.gap + 30 END
        WHERE key = pace.host;
        UPDATE walker.hosts SET gap = pace.gap, gap_by = me.id
        WHERE key = pace.host AND pace.slots IS NULL AND (pace.gap > gap OR gap_by = me.id);
    END LOOP;
END $$;

-- When the token bucket next lets a request start. Null without a rate.
CREATE FUNCTION walker.next_token(crawl walker.crawls) RETURNS float8 LANGUAGE sql IMMUTABLE AS $$
    SELECT crawl.full_at - (coalesce(crawl.burst, 1) - 1) / crawl.rate
$$;

-- When the bucket would be full again after some tokens are taken. Being a little late must not lower the rate.
CREATE FUNCTION walker.after_taking(crawl walker.crawls, tokens bigint, at float8) RETURNS float8
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN at > crawl.full_at + 0.01 THEN at ELSE crawl.full_at END + coalesce(tokens / crawl.rate, 0)
$$;

CREATE FUNCTION walker.reserve(me walker.workers, host_key uuid) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    c walker.crawls;
    now float8;
    turn float8;
BEGIN
    PERFORM walker.lock_hosts(me.crawl, ARRAY[host_key]);
    SELECT * INTO c FROM walker.crawls WHERE id = me.crawl FOR NO KEY UPDATE;
    now := walker.now();
    UPDATE walker.hosts SET last_active = greatest(now, next_start, walker.next_token(c))
    WHERE key = host_key RETURNING last_active INTO turn;
    UPDATE walker.crawls SET full_at = walker.after_taking(c, 1, greatest(now, walker.next_token(c)))
    WHERE id = c.id AND rate IS NOT NULL;
    PERFORM walker.update_hosts(c, ARRAY[host_key]);
    RETURN to_jsonb(turn - now);
END $$;
