-- The one procedure that a worker calls, and the coming and going of workers.

-- Take back the leases of one worker that has not been heard from. Returns whether there was one.
CREATE FUNCTION walker.reap(me walker.workers) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    silent walker.workers;
BEGIN
    SELECT * INTO silent FROM walker.workers
    WHERE crawl = me.crawl AND state = 'working' AND id != me.id AND seen_at + lease_time < walker.now()
    LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN 'false';
    END IF;
    PERFORM walker.release(silent);
    UPDATE walker.workers SET state = 'lost', epoch = epoch + 1 WHERE id = silent.id;
    RETURN 'true';
END $$;

-- Returns how many pages the crawl has.
CREATE FUNCTION walker.leave(me walker.workers, why text) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    PERFORM walker.release(me);
    UPDATE walker.workers SET state = 'left', ending = why WHERE id = me.id;
    RETURN (SELECT to_jsonb(pages) FROM walker.crawls WHERE id = me.crawl);
END $$;

-- Each step is a transaction, which also stores its reply. If the connection breaks, the worker makes the
-- same call again, and the steps that were taken are not taken twice. `known_epoch` is the worker's epoch as
-- far as it knows: it is given no new lease until it has heard that it lost the old ones.
CREATE PROCEDURE walker.serve(
    worker_id uuid, call_number bigint, known_epoch integer, steps jsonb, contents bytea[], asked uuid[],
    INOUT answer jsonb DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
    me walker.workers;
    step jsonb;
    reply jsonb;
BEGIN
    FOR done IN 0 .. jsonb_array_length(steps) - 1 LOOP
        -- No lock is held while the disk is waited for: the last commit, below, waits for them all.
        SET LOCAL synchronous_commit = off;
        SELECT * INTO me FROM walker.workers WHERE id = worker_id FOR UPDATE;
        EXIT WHEN NOT FOUND OR me.call > call_number;
        IF me.call < call_number THEN
            me.replies := '[]';
        END IF;
        IF jsonb_array_length(me.replies) = done THEN
            step := steps->done;
            reply := CASE step->>0
                WHEN 'record' THEN walker.record(me, step->1, contents)
                WHEN 'lease' THEN walker.lease(
                    me, CASE me.epoch WHEN known_epoch THEN (step->1)::bigint ELSE 0 END, (step->2)::bigint)
                WHEN 'follow' THEN walker.follow(me, step->1)
                WHEN 'reserve' THEN walker.reserve(me, (step->>1)::uuid)
                WHEN 'checkpoint' THEN (SELECT to_jsonb(value) FROM walker.checkpoints WHERE key = (step->>1)::uuid)
                WHEN 'reap' THEN walker.reap(me)
                WHEN 'leave' THEN walker.leave(me, step->>1)
            END;
            UPDATE walker.workers
            SET call = call_number, replies = me.replies || jsonb_build_array(reply), seen_at = walker.now()
            WHERE id = worker_id;
        END IF;
        COMMIT;
    END LOOP;

    UPDATE walker.workers SET seen_at = walker.now(), state = replace(state, 'lost', 'working')
    WHERE id = worker_id RETURNING * INTO me;
    COMMIT;
    IF me.id IS NOT NULL THEN
        answer := jsonb_build_object('epoch', me.epoch, 'replies', me.replies,
                                     'depths', ARRAY(SELECT walker.depth_of(key) FROM unnest(asked) AS key));
    END IF;
END $$;
